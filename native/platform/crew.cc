#include "platform/crew.h"

#include <array>
#include <atomic>
#include <bit>
#include <span>

#include "platform/executor.h"
#include "platform/processor.h"

namespace uvec {

class Crew {
 public:
  // The owner clears `work`, and then waits for `helpers` to be 0. A helper adds itself, and then reads `work`.
  struct alignas(64) Seat {
    std::atomic<SharedWork*> work = nullptr;
    std::atomic<int> helpers = 0;
  };

  // Each new helper wakes two more, so that no thread makes many calls of the system.
  void wake(size_t wanted) noexcept {
    for (int woken = 0; woken < 2; ++woken) {
      size_t count = awake;
      if (count >= std::min(wanted, spareCores()) || !awake.compare_exchange_strong(count, count + 1)) return;
      try {
        post(Pool::Helpers, [this] { serve(); });
      } catch (const std::exception&) {
        --awake;
      }
    }
  }

  // A bit for each seat: that an owner has it, and that its work is on offer.
  alignas(64) std::atomic<uint64_t> taken = 0;
  alignas(64) std::atomic<uint64_t> offered = 0;
  alignas(64) std::atomic<size_t> awake = 0;
  std::array<Seat, 64> seats;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kLongestPoll{200};

  size_t spareCores() const {
    return usableCores() - std::clamp<size_t>(std::popcount(offered.load()), 1, usableCores());
  }

  void serve() {
    thread_local const size_t number = numbers_++;
    for (auto since = Clock::now();;) {
      const uint64_t open = offered;
      if (open != 0 && awake <= spareCores()) {
        helpAt(emptiestOf(open, number), number);
        since = Clock::now();
        continue;
      }
      const auto waited = Clock::now() - since;
      if (open != 0 || waited > kLongestPoll) break;
      pauseBriefly(waited);
    }
    --awake;
  }

  // Among equals the choice goes round, so that fewer helpers than owners still serve them all.
  int emptiestOf(uint64_t open, size_t number) {
    if (std::has_single_bit(open)) return std::countr_zero(open);
    thread_local size_t last = number;
    int best = -1;
    for (size_t step = 1; step <= seats.size(); ++step) {
      const int seat = (last + step) % seats.size();
      if (open >> seat & 1 && (best < 0 || seats[seat].helpers < seats[best].helpers)) best = seat;
    }
    return last = best;
  }

  void helpAt(int index, size_t number) {
    Seat& seat = seats[index];
    ++seat.helpers;
    if (SharedWork* work = seat.work) {
      wake(work->wanted_);
      bool goesOn = false;
      try {
        goesOn = work->help(number);
      } catch (const std::bad_alloc&) {
        // It has begun nothing, and the owner does the rest.
      }
      if (!goesOn && offered >> index & 1) offered &= ~(uint64_t{1} << index);
    }
    --seat.helpers;
  }

  std::atomic<size_t> numbers_ = 0;
};

bool SharedWork::areHelpersAwake() { return immortal<Crew>().awake > 0; }

void SharedWork::offer(size_t helpers) noexcept {
  Crew& crew = immortal<Crew>();
  uint64_t taken = crew.taken;
  do {
    if (~taken == 0) return;
  } while (!crew.taken.compare_exchange_weak(taken, taken | (taken + 1)));
  seat_ = std::countr_one(taken);
  wanted_ = helpers;
  crew.seats[seat_].work = this;
  crew.offered |= uint64_t{1} << seat_;
  crew.wake(wanted_);
}

void SharedWork::callHelpers() noexcept {
  Crew& crew = immortal<Crew>();
  if (seat_ >= 0 && crew.offered >> seat_ & 1) crew.wake(wanted_);
}

bool SharedWork::withdraw() noexcept {
  if (seat_ < 0) return true;
  Crew& crew = immortal<Crew>();
  const uint64_t bit = uint64_t{1} << seat_;
  if (crew.offered & bit) crew.offered &= ~bit;
  if (crew.seats[seat_].work) crew.seats[seat_].work = nullptr;
  if (crew.seats[seat_].helpers > 0) return false;
  crew.taken &= ~bit;
  seat_ = -1;
  return true;
}

namespace {

// Each thread begins with a part of its own, so that a loop's data stays in the same cores' caches.
class Tasks final : public SharedWork {
 public:
  Tasks(size_t count, const std::function<void(size_t)>& body)
      : body_(body), parts_(room_, std::min({count, usableCores(), std::size(room_)})) {
    for (size_t at = 0; at < parts_.size(); ++at) {
      parts_[at].next.store(count * at / parts_.size(), std::memory_order_relaxed);
      parts_[at].end = count * (at + 1) / parts_.size();
    }
  }

  void run(std::chrono::nanoseconds expected) {
    if (parts_.size() > 1 && expected > (areHelpersAwake() ? kWorthSharing : kWorthWaking)) offer(parts_.size() - 1);
    while (work(0)) callHelpers();
    for (const auto since = Clock::now(); !withdraw();) pauseBriefly(Clock::now() - since);
    if (hasFailed_) std::rethrow_exception(error_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct alignas(64) Part {
    std::atomic<size_t> next;
    size_t end;
  };

  bool help(size_t helper) override { return work(1 + helper % (parts_.size() - 1)); }

  bool work(size_t own) noexcept {
    const auto until = Clock::now() + std::chrono::milliseconds(1);
    for (size_t tried = 0; tried < parts_.size(); ++tried) {
      Part& part = parts_[(own + tried) % parts_.size()];
      while (part.next.load(std::memory_order_relaxed) < part.end && !hasFailed_) {
        try {
          if (const size_t task = part.next.fetch_add(1, std::memory_order_relaxed); task < part.end) body_(task);
        } catch (...) {
          if (!hasFailed_.exchange(true)) error_ = std::current_exception();
        }
        if (Clock::now() > until) return true;
      }
    }
    return false;
  }

  const std::function<void(size_t)>& body_;
  Part room_[32];
  const std::span<Part> parts_;
  std::atomic<bool> hasFailed_ = false;
  std::exception_ptr error_;
};

}  // namespace

void shareTasksBy(size_t count, std::chrono::nanoseconds expected, const std::function<void(size_t)>& body) {
  Tasks(count, body).run(expected);
}

}  // namespace uvec
