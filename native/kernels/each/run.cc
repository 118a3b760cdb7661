// One launch of a compiled kernel. Its thread begins alone, and times the batches. Only if enough work is left does it
// divide that into a part for each core and call helpers, who go on to other parts when their own is done.
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>

#include "kernels/each/program.h"
#include "platform/crew.h"
#include "platform/executor.h"
#include "platform/processor.h"

namespace uvec::each {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Batches are taken in chunks of about this time.
constexpr auto kChunkTime = 3us;
constexpr uint64_t kMostBatchesInChunk = 64;
// Then a helper looks whether another launch needs it more, and a launch whether it must stop.
constexpr auto kSlice = 1ms;
constexpr int kRoundsBetweenLooks = 256;
// So many instructions take less than kWorthSharing.
constexpr uint64_t kFewInstructions = 600;

// A thread's registers and local arrays. It keeps them for its next launch, unless they are large.
class Workspace : Immovable {
  using enum MemoryDeclaration::Space;

 public:
  Workspace(const Program& program, const Code& code, const std::byte* arguments) : code_(code) {
    const Bytecode& source = program.source;
    const auto spanOf = [&](const MemoryDeclaration& memory) {
      std::array<uint64_t, 2> span = {toAddress(arguments) + memory.place, memory.length};
      if (memory.space == Constant) span[0] = toAddress(memory.contents.data());
      if (memory.space == Global || memory.space == Private) std::memcpy(&span, arguments + memory.place, sizeof span);
      return span;
    };
    const auto localBytes = [&](const MemoryDeclaration& memory) -> size_t {
      if (memory.space == Global || memory.space == Param || memory.space == Constant) return 0;
      return spanOf(memory)[1] * memory.elementBytes * (memory.space == Local ? code.set->lanes : 1);
    };
    size_t frames = 1 + divideUp(source.registerBytes, sizeof(Frame));
    size_t next = frames;
    for (const MemoryDeclaration& memory : source.memories) frames += divideUp(localBytes(memory), sizeof(Frame));
    // No label has lanes waiting, and nothing of an earlier kernel is left.
    frames_.resize(frames);
    std::memset(frames_.data(), 0, frames * sizeof(Frame));
    memories_.clear();
    for (const MemoryDeclaration& memory : source.memories) {
      const auto [address, length] = spanOf(memory);
      memories_.push_back({toPointer(address), length * memory.elementBytes, false});
      if (memory.space == Global || memory.space == Param || memory.space == Constant) continue;
      memories_.back() = {reinterpret_cast<std::byte*>(frames_.data() + next), localBytes(memory), false};
      if (memory.space == Private) {
        copies_.push_back({memory.reduction, memories_.back(), toPointer(address)});
        memory.reduction.clear(memories_.back());
      }
      next += divideUp(localBytes(memory), sizeof(Frame));
    }
    frame().memories = memories_.data();
    prepareColumns(source);
    frame().roundsLeft = kRoundsBetweenLooks;
    frame().hasGroups = source.hasGroups;
    const uint64_t lanes = code.set->lanes;
    std::memcpy(reinterpret_cast<std::byte*>(frames_.data() + 1) + 8, &lanes, sizeof lanes);
    code.set->run(code.instructions.data(), frame(), 0, source.hasGroups ? 1 : lanes);
    std::memcpy(&frame().width, reinterpret_cast<std::byte*>(frames_.data() + 1) + 16, sizeof(uint32_t));
  }

  ~Workspace() {
    if (frames_.capacity() * sizeof(Frame) > 256 * KiB) frames_ = std::vector<Frame>();
  }

  Frame& frame() { return frames_[0]; }
  bool run(uint64_t begin, uint64_t end) {
    return code_.set->run(&code_.instructions[code_.entry], frame(), begin, end);
  }

  // Adds its private copies to their vectors. No other thread may do so meanwhile.
  void joinCopies() {
    for (const Copy& copy : copies_) copy.reduction.join(copy.collected, copy.vector);
  }

 private:
  struct Copy {
    Reduction reduction;
    Memory collected;
    std::byte* vector;
  };

  void prepareColumns(const Bytecode& source) {
    thread_local std::vector<Columns> columns(kColumnSets);
    frame().columns = columns.data();
    for (Columns& each : columns) each.memory = nullptr;
    const auto addressesOf = [](const Memory& memory) {
      return Range{0, memory.bytes}.shifted(toAddress(memory.data));
    };
    for (Memory& memory : memories_) memory.isConstant = true;
    for (size_t written = 0; written < memories_.size(); ++written) {
      if (!source.memories[written].isWritten) continue;
      for (Memory& memory : memories_)
        memory.isConstant &= !addressesOf(memory).overlaps(addressesOf(memories_[written]));
    }
  }

  static inline thread_local std::vector<Frame> keptFrames_;
  static inline thread_local std::vector<Memory> keptMemories_;
  std::vector<Frame>& frames_ = keptFrames_;
  std::vector<Memory>& memories_ = keptMemories_;
  const Code& code_;
  std::vector<Copy> copies_;
};

class Launch final : public SharedWork {
 public:
  Launch(const Program& program, const Code& code, const std::byte* arguments, uint64_t calls)
      : program_(program), code_(code), arguments_(arguments), calls_(calls) {}

  // Tells whether all calls have been made.
  bool run() {
    Workspace workspace(program_, code_, arguments_);
    attach(workspace, true);
    width_ = workspace.frame().width == 0 ? calls_ : workspace.frame().width;
    batchesInRow_ = divideUp(width_, callsInBatch_);
    batches_ = calls_ / width_ * batchesInRow_ + divideUp(calls_ % width_, callsInBatch_);
    uint64_t chunk = 1;
    for (auto time = start_; parts_.empty() && next_ < batches_ && !isStopped_;) {
      const uint64_t begin = next_;
      next_ = std::min(begin + chunk, batches_);
      runChunk(workspace, {begin, next_}, chunk, time);
      done_ = next_;
      look(time);
    }
    while (!parts_.empty() && work(workspace, 0, chunk)) look(Clock::now());
    joinCopies(workspace);
    if (parts_.empty()) return !isStopped_;
    for (const auto since = Clock::now(); !withdraw(); pauseBriefly(Clock::now() - since)) look(Clock::now());
    return !isStopped_;
  }

 private:
  struct alignas(64) Part {
    std::atomic<uint64_t> next;
    uint64_t end;
  };

  bool help(size_t helper) override {
    Workspace workspace(program_, code_, arguments_);
    attach(workspace, false);
    uint64_t chunk = firstChunk_;
    const bool mayHaveMore = work(workspace, 1 + helper % (parts_.size() - 1), chunk);
    joinCopies(workspace);
    return mayHaveMore;
  }

  void joinCopies(Workspace& workspace) {
    if (!program_.hasCopies) return;
    const std::lock_guard lock(joining_);
    workspace.joinCopies();
  }

  void attach(Workspace& workspace, bool isOwner) {
    static constexpr auto goesOn = [](Frame& frame) {
      if (static_cast<Launch*>(frame.context)->isStopped_) return false;
      frame.roundsLeft = kRoundsBetweenLooks;
      return true;
    };
    static constexpr auto ownerGoesOn = [](Frame& frame) {
      static_cast<Launch*>(frame.context)->look(Clock::now());
      return goesOn(frame);
    };
    workspace.frame().context = this;
    workspace.frame().goesOn = isOwner ? +ownerGoesOn : +goesOn;
  }

  // It moves `time` on, and fits the size of the next chunk to how long this one took.
  void runChunk(Workspace& workspace, Range batches, uint64_t& chunk, Clock::time_point& time) {
    const auto firstOf = [&](uint64_t batch) {
      return batch / batchesInRow_ * width_ + batch % batchesInRow_ * callsInBatch_;
    };
    workspace.run(firstOf(batches.begin), std::min(firstOf(batches.end), calls_));
    const auto before = std::exchange(time, Clock::now());
    if (time - before < kChunkTime / 2) chunk = std::min(2 * chunk, kMostBatchesInChunk);
    if (time - before > 2 * kChunkTime) chunk = divideUp(chunk, 4);
  }

  // Works for a slice of time, and tells whether batches may be left.
  bool work(Workspace& workspace, size_t own, uint64_t& chunk) {
    auto time = Clock::now();
    const auto until = time + kSlice;
    for (size_t tried = 0; tried < parts_.size(); ++tried) {
      Part& part = parts_[(own + tried) % parts_.size()];
      while (part.next.load(std::memory_order_relaxed) < part.end && !isStopped_) {
        if (time > until) return true;
        const uint64_t begin = part.next.fetch_add(chunk, std::memory_order_relaxed);
        if (begin < part.end) runChunk(workspace, {begin, std::min(begin + chunk, part.end)}, chunk, time);
      }
    }
    return false;
  }

  // Only the launch's own thread calls this, also from within a long batch.
  void look(Clock::time_point now) {
    if (parts_.empty() && !program_.source.staysOnOneCore && next_ < batches_ && usableCores() > 1) {
      const std::chrono::duration<double> each = (now - start_) / std::max<double>(done_, 1),
                                          left = each * (batches_ - next_);
      if (now - start_ > 500ns && left > (areHelpersAwake() ? kWorthSharing : kWorthWaking)) share(each);
    }
    if (now - lastLook_ < kSlice) return;
    lastLook_ = now;
    if (Supervisor::current && Supervisor::current->mustStop()) isStopped_ = true;
    if (!parts_.empty()) callHelpers();
  }

  void share(std::chrono::duration<double> each) noexcept {
    const size_t count = std::min<uint64_t>(usableCores(), batches_ - next_ + 1);
    parts_ = std::span(room_).first(std::min(count, std::size(room_)));
    for (size_t at = 0; at < parts_.size(); ++at) {
      parts_[at].next = std::max(batches_ * at / parts_.size(), next_);
      parts_[at].end = batches_ * (at + 1) / parts_.size();
    }
    firstChunk_ = std::clamp<double>(std::min<double>(kChunkTime / each, batches_ / count / 4), 1, kMostBatchesInChunk);
    offer(count - 1);
  }

  const Program& program_;
  const Code& code_;
  const std::byte* const arguments_;
  const uint64_t calls_;
  const uint64_t callsInBatch_ = program_.source.hasGroups ? 1 : code_.set->lanes;
  std::mutex joining_;
  uint64_t width_ = 0, batchesInRow_ = 0, batches_ = 0;  // without a width, all calls are one row
  const Clock::time_point start_ = Clock::now();
  Clock::time_point lastLook_ = start_;
  uint64_t next_ = 0, done_ = 0;  // the batches that the launch's own thread has begun and ended by itself
  uint64_t firstChunk_ = 1;
  std::span<Part> parts_;
  std::atomic<bool> isStopped_ = false;
  Part room_[32];
};

}  // namespace

void runProgram(const Program& program, const std::byte* arguments) {
  uint64_t calls;
  std::memcpy(&calls, arguments + program.source.argumentBytes - sizeof calls, sizeof calls);
  calls = std::min(calls, uint64_t{1} << 53);
  if (calls == 0) return;
  // A batch takes as long as two single calls, and occupies one core.
  const bool areFew = program.single.set && calls <= (program.source.staysOnOneCore ? 2 : 2 * usableCores());
  const Code& code = areFew ? program.single : program.batched;
  if (!program.hasLoop && !program.hasCopies && !program.source.hasGroups &&
      divideUp(calls, code.set->lanes) <= kFewInstructions / (code.instructions.size() - code.entry)) {
    Workspace(program, code, arguments).run(0, calls);
  } else if (!Launch(program, code, arguments, calls).run()) {
    throw Stopped{};
  }
}

}  // namespace uvec::each
