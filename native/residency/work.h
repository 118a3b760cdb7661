// One step on some vectors that no other thread can see half done: checking that the operands are ready, queuing
// something, and recording its event and the new validity. It holds the vectors' mutexes while it lasts.
#pragma once

#include <array>
#include <span>

#include "residency/vector.h"

namespace uvec {

enum class Mode {
  Read,
  Write,
  Overwrite,
  Patch,    // as Write, but it accepts what is poisoned or lost, which `clearOldBytes` sets to zero
  Refresh,  // brings a stale mirror up to date, and leaves the others valid
};

// What to do when a stream has so much queued that the driver might block the thread.
enum class Backlog { Await, Ignore };

// TypeScript gives an operand as the vector's id, the begin, the end and the mode.
constexpr size_t kOperandNumbers = 4;

struct Operand {
  VectorPtr vector;
  Range range;
  int device;
  Mode mode;
  Ranges only{};           // if any are given, the work is on these parts of the range alone
  Mirror mirror{};         // found by `prepare`; none for an empty range
  EventPtr endsEarlyAt{};  // the event of the work on this operand, if that ends ahead of the rest
  bool acceptsPoison = false;

  size_t bytes() const { return totalSize(parts()); }
  Ranges parts() const { return only.empty() ? Ranges(&range, 1) : only; }
  uint64_t address() const { return mirror.allocation ? mirror.address() + range.begin : 0; }
};

class Work : Immovable {
 public:
  Work(Caller& caller, std::vector<Operand> list);

  // Checks that the operands are valid, making mirrors for those that need not be, and finds the queued work that
  // conflicts with them. That of `gpu` is left to a stream; any other blocks the caller. With no `gpu` the
  // operands are ready for this thread to touch. Throws POISONED or DEVICE_LOST.
  Status prepare(Gpu* gpu, const Stream* ownStream = nullptr);
  // `prepare` for the caller's compute stream. Gives it, ordered after the conflicting work, if `status` is Done.
  // `operandsHash` is as for Caller::stream.
  Stream* prepareOnStream(int device, Status& status, Backlog backlog = Backlog::Await, uint64_t operandsHash = 0);

  // After `prepare`: the caller's compute stream, if nothing is ahead there but what the work has to wait for anyway.
  Stream* ownStreamIfClear(Gpu& gpu);
  // After `prepare`: a stream for copies, ordered after the conflicting work. Keep `lock` until they are queued.
  Stream& copyStream(Gpu& gpu, Direction direction, Lock& lock);
  // The same for a kernel that copies. It may have to wait for room on the GPU, so no other copy goes behind it.
  Stream& dedicatedStream(Gpu& gpu, Lock& lock);

  // Records the validity that the work leads to, and its event if it is still to run.
  void commit(const EventPtr& event);
  // Records only the event: that of a part of the work, or of work queued by somebody else under a lease.
  void addUses(const EventPtr& event);
  // Instead of `commit`, for work that broke off part way. What it was writing keeps its old contents where another
  // mirror has them, and is poisoned elsewhere.
  void spoil();
  void spoil(const Operand& operand);
  // For a caller that collects activities: the work starts now, or behind what `stream` holds.
  void noteStart(Stream* stream = nullptr);
  // The same: `shown`, one of the operands, has crossed between two devices, or will have by `event`.
  void noteCopy(const Operand& shown, int from, int to, const EventPtr& event);
  // The same for a kernel.
  void noteKernel(int device, const EventPtr& event);

  // Lets other threads at the vectors. The operands' memory stays for as long as this object does.
  void unlock() {
    for (Held& held : locks_) held.lock = {};
  }
  void lock();
  // After `unlock`, and after queuing the work on a GPU: takes the mutexes again.
  void lockAfterQueuing(const EventPtr& event);

  std::vector<Operand> operands;
  // After `prepare`: an operand that is to be written has bytes in its mirror that are not its contents.
  bool hasOldBytes = false;
  // A user's code counts as writing all that it is given to write. The library's own keeps some elements of a Write.
  bool runsUsersCode = false;
  // After `prepareOnStream`: a caller that collects activities gets one for a kernel.
  bool isKernel = false;

 private:
  void order(Stream& stream);
  Status inspect(Operand& operand, Gpu* gpu, const Stream* ownStream);
  void conflictWith(const EventPtr& event, const Gpu* gpu);

  Caller& caller_;
  struct Held {
    Vector* vector;
    VectorLock lock;
  };
  std::array<Held, 4> fewLocks_;
  std::vector<Held> manyLocks_;
  std::span<Held> locks_;  // one of those two, in the order of the vectors' ids
  Events conflicts_;
  Clock::time_point startedAt_;
  EventPtr startMark_;
};

}  // namespace uvec
