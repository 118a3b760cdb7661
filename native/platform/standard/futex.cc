// The words share a table of condition variables.
#include "platform/futex.h"

#include <array>
#include <condition_variable>
#include <thread>

#include "platform/basics.h"

namespace uvec {
namespace {

struct Sleepers {
  std::mutex mutex;
  std::condition_variable woken;
};

Sleepers& sleepersOn(const std::atomic<int>& word) {
  auto& table = immortal<std::array<Sleepers, 251>>();
  return table[toAddress(&word) % table.size()];
}

}  // namespace

void sleepOn(std::atomic<int>& word, int seen, std::optional<std::chrono::nanoseconds> limit) {
  Sleepers& sleepers = sleepersOn(word);
  Lock lock(sleepers.mutex);
  if (word != seen) return;
  if (limit) {
    sleepers.woken.wait_for(lock, *limit);
  } else {
    sleepers.woken.wait(lock);
  }
}

// The first in line may be sleeping on another word, so all are woken.
void wakeOne(std::atomic<int>& word) { wakeAll(word); }

void wakeAll(std::atomic<int>& word) {
  Sleepers& sleepers = sleepersOn(word);
  const Lock lock(sleepers.mutex);  // a sleeper that has seen the old value is asleep once this is held
  sleepers.woken.notify_all();
}

void sleepFor(std::chrono::nanoseconds time) { std::this_thread::sleep_for(time); }
void sleepPrecisely() {}

}  // namespace uvec
