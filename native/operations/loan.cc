#include "operations/loan.h"

#include "platform/error.h"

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

struct Loan::Notes {
  std::mutex mutex;
  std::list<std::pair<size_t, std::string>> list;
};

std::unique_ptr<Loan> Loan::open(Caller& caller, Operand operand, size_t server, std::string note, Status& status) {
  Work work(caller, {operand});
  Vector& vector = *operand.vector;
  if (vector.publications == 0) fail("DISCONNECTED", "the publisher is ending.");
  if (const Gpu* gpu = Gpu::ifStarted(operand.device)) checkCanShare(*gpu);
  if (const Mirror* mirror = vector.mirror(operand.device); mirror && !mirror->exportable()) vector.failUntilMoved();
  status = work.prepare(nullptr);
  if (status != Status::Done) return nullptr;
  if (checking() && operand.mode != Mode::Read)
    vector.extents.update(operand.range, [](Range, Extent& extent) { extent.guarded = false; });
  return std::make_unique<Loan>(work.operands[0], server, std::move(note));
}

std::vector<std::string> Loan::notesOf(size_t server) {
  auto& notes = immortal<Notes>();
  Lock lock(notes.mutex);
  std::vector<std::string> found;
  for (const auto& [owner, note] : notes.list) {
    if (owner == server) found.push_back(note);
  }
  return found;
}

Loan::Loan(Operand prepared, size_t server, std::string note) : operand_(std::move(prepared)) {
  auto& notes = immortal<Notes>();
  Lock lock(notes.mutex);
  note_ = notes.list.emplace(notes.list.end(), server, std::move(note));
}

Loan::~Loan() {
  try {
    if (memory() && ending != Ending::Unused) recordEnding();
  } catch (const Error&) {
    // The vector has ended.
  }
  auto& notes = immortal<Notes>();
  Lock lock(notes.mutex);
  notes.list.erase(note_);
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
    vector.extents.update(operand_.range, [&](Range, Extent& extent) {
      extent.valid = isLost ? 0 : maskOf(operand_.device);
      extent.poisoned = ending != Ending::Released;
    });
  }
  vector.publish();
}

void Loan::watchMemory(std::function<void()> tell) {
  const VectorLock lock = operand_.vector->lock();
  if (memory()) memory()->onAbandon.push_back(std::move(tell));
}

std::shared_ptr<Allocation> Import::map(Caller& caller, int device, bool writable, Range range) {
  if (!descriptor_)
    fail("LIMIT", "the system refused a file descriptor for the loan. Raise `ulimit -n`, and connect again.");
  if (range.begin >= range.end || range.end > bytes_)
    fail("DISCONNECTED", "the publisher has lent more than it has sent.");
  Gpu* gpu = device == kHost ? nullptr : caller.find(device);
  if (device != kHost && !gpu) return nullptr;
  auto& mapping = mappings_[writable || !gpu];
  if (!mapping || mapping->memory().gpu != gpu) {
    const int number = descriptor_.get();
    mapping = std::make_shared<Allocation>(
        device, gpu ? importOnGpu(*gpu, number, bytes_, writable) : importOnHost(number, bytes_), 0);
  }
  return mapping;
}

}  // namespace uvec
