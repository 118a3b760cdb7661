#include "operations/loan.h"

#include "platform/error.h"
#include "platform/process.h"

namespace uvec {

Publication::Publication(VectorPtr vector) : vector_(std::move(vector)) {
  const VectorLock lock = vector_->lock();
  const char* kind = vector_->arena                                     ? "an arena's"
                     : vector_->hasMirrorFrom(Memory::Origin::Wrapped)  ? "wrapped"
                     : vector_->hasMirrorFrom(Memory::Origin::Borrowed) ? "borrowed"
                                                                        : nullptr;
  if (kind) fail("ARGUMENT", kind, " memory cannot be published. Publish a clone() of the vector.");
  ++vector_->publications;
}

Publication::~Publication() {
  try {
    const VectorLock lock = vector_->lock();
    if (--vector_->publications > 0) return;
    for (const Mirror& mirror : vector_->mirrors()) {
      if (ExportableMemory* memory = mirror.exportable()) memory->withdraw();
    }
  } catch (const Error&) {
    // The vector has ended.
  }
}

struct Loan::Notes {
  std::mutex mutex;
  std::list<std::pair<size_t, std::string>> list;
};

std::unique_ptr<Loan> Loan::open(Caller& caller, Operand operand, size_t server, std::string note, Status& status) {
  Work work(caller, {operand});
  Vector& vector = *operand.vector;
  if (vector.publications == 0) fail("DISCONNECTED", "the publisher is ending.");
  if (const Gpu* gpu = Gpu::ifStarted(operand.device)) checkCanShare(*gpu);
  if (const Mirror* mirror = vector.mirror(operand.device); mirror && !mirror->canBeLent()) vector.failUntilMoved();
  status = work.prepare(nullptr);
  if (status != Status::Done) return nullptr;
  if (checking() && operand.mode != Mode::Read)
    vector.extents.update(operand.range, [](Range, Extent& extent) { extent.guarded = false; });
  return std::make_unique<Loan>(work.operands[0], server, std::move(note));
}

std::vector<std::string> Loan::notesOf(size_t server) {
  const Locked<Notes> notes;
  std::vector<std::string> found;
  for (const auto& [owner, note] : notes->list) {
    if (owner == server) found.push_back(note);
  }
  return found;
}

Loan::Loan(Operand prepared, size_t server, std::string note)
    : operand_(std::move(prepared)), descriptor_(memory() ? memory()->descriptor : nullptr) {
  if (memory()) memory()->wasLent = true;
  const Locked<Notes> notes;
  note_ = notes->list.emplace(notes->list.end(), server, std::move(note));
}

Loan::~Loan() {
  try {
    if (memory() && ending != Ending::Unused) recordEnding();
  } catch (const Error&) {
    // The vector has ended.
  }
  const Locked<Notes> notes;
  notes->list.erase(note_);
}

void Loan::recordEnding() {
  Vector& vector = *operand_.vector;
  const VectorLock lock = vector.lock();
  if (ending == Ending::CutOff) {
    memory()->cutOff.add(operand_.range);
    vector.wasCutOff = true;
  }
  if (operand_.mode != Mode::Read) {
    const Mirror* mirror = vector.mirror(operand_.device);
    const bool isLost = !mirror || mirror->allocation != operand_.mirror.allocation;
    vector.extents.update(unwritten_.gapsIn(operand_.range), [&](Range, Extent& extent) {
      extent.valid = isLost ? 0 : maskOf(operand_.device);
      extent.poisoned = ending != Ending::Released && ending != Ending::Closed;
    });
    // The lent mirror may be stale there, so it must not become the valid one.
    if (ending != Ending::Released)
      vector.extents.update(unwritten_.partsOf(operand_.range), [](Range, Extent& extent) { extent.poisoned = true; });
  }
  vector.publish();
}

void Loan::markUnwritten(Range range) {
  if (operand_.mode != Mode::Overwrite || range.begin >= range.end || range.end > operand_.range.size())
    fail("RANGE", "bytes ", range.begin, " to ", range.end, " are not part of an overwrite loan.");
  unwritten_.add(range.shifted(operand_.range.begin));
}

void Loan::watchMemory(std::function<void()> tell) {
  const VectorLock lock = operand_.vector->lock();
  if (memory()) memory()->onAbandon.push_back(std::move(tell));
}

bool Import::ensureMapped(Caller& caller, int device) {
  if (mappings_[0]) return true;
  if (!descriptor_)
    fail("LIMIT", "the system refused a file descriptor for the loan. Raise `ulimit -n`, and connect again.");
  Gpu* gpu = device == kHost ? nullptr : caller.find(device);
  if (device != kHost && !gpu) return false;
  const auto mapping = [&, number = descriptor_.get()](bool writable) {
    return std::make_shared<Allocation>(
        device, gpu ? importOnGpu(*gpu, number, bytes_, writable) : importOnHost(number, bytes_), 0);
  };
  const auto forWriting = mapping(true);
  mappings_ = {gpu ? mapping(false) : forWriting, forWriting};
  descriptor_ = Descriptor();
  return true;
}

std::shared_ptr<Allocation> Import::map(Caller& caller, int device, bool writable, Range range) {
  if (range.begin >= range.end || range.end > bytes_)
    fail("DISCONNECTED", "the publisher has lent more than it has sent.");
  if (!ensureMapped(caller, device)) return nullptr;
  const auto& mapping = mappings_[writable];
  if (mapping->device != device) fail("DISCONNECTED", "the publisher has lent memory of another device.");
  if (const Gpu* gpu = mapping->memory().gpu; gpu && gpu->lost())
    fail("DEVICE_LOST", "this connection's memory was mapped before ", deviceName(device), " was lost. Connect again.");
  return mapping;
}

}  // namespace uvec
