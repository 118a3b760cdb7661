#include "platform/crew.h"

#include <array>
#include <atomic>
#include <bit>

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

}  // namespace uvec
