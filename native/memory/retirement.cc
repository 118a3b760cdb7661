#include "memory/retirement.h"

#include <map>

#include "device/watcher.h"
#include "memory/host_cache.h"

namespace uvec {
namespace {

struct Retiring {
  struct Entry {
    MemoryPtr memory;
    size_t bytes;
    Events work;
  };

  // This runs under the mutex, so that a thread short of memory never finds an entry gone and its memory not yet free.
  void free(uint64_t key) {
    const auto found = entries.find(key);
    if (found == entries.end()) return;
    const size_t freed = found->second.bytes;
    entries.erase(found);
    bytes -= freed;
    ++count;
  }

  // Frees the oldest entry for as long as `isDue(key, entry)`.
  template <class Predicate>
  void freeWhile(Predicate isDue) {
    while (!entries.empty() && isDue(entries.begin()->first, entries.begin()->second)) free(entries.begin()->first);
  }

  std::mutex mutex;
  std::map<uint64_t, Entry> entries;
  uint64_t lastKey = 0;
  std::atomic<size_t> bytes = 0;
  std::atomic<uint64_t> count = 0;
};

struct Releasing {
  std::mutex mutex;
  Events jobs;
  std::atomic<uint64_t> count = 0;
};

Releasing& releasingOn(int device) { return immortal<std::array<Releasing, kDeviceCount>>()[device]; }

Retiring& retiringOn(int device) { return immortal<std::array<Retiring, kDeviceCount>>()[device]; }

}  // namespace

void retire(int device, MemoryPtr memory, size_t bytes, Events work) {
  if (allEnded(work)) return;
  Retiring& retiring = retiringOn(device);
  Lock lock(retiring.mutex);
  const uint64_t key = ++retiring.lastKey;
  retiring.entries[key] = {std::move(memory), bytes, work};
  retiring.bytes += bytes;
  lock.unlock();
  watch(std::move(work), false, [&retiring, key, device] {
    Lock freeing(retiring.mutex);
    retiring.free(key);
    if (device == kHost) hostCache().fit();
  });
}

void freeEnded(int device) {
  Retiring& retiring = retiringOn(device);
  const Lock lock(retiring.mutex, std::try_to_lock);
  const auto isPending = [](const EventPtr& event) { return event->known() == Event::State::Pending; };
  if (lock)
    retiring.freeWhile([&](uint64_t, const auto& entry) { return std::ranges::none_of(entry.work, isPending); });
}

bool awaitRetired(Caller& caller, int device) {
  Retiring& retiring = retiringOn(device);
  Lock lock(retiring.mutex);
  if (retiring.entries.empty()) return false;
  std::vector<uint64_t> ended;
  for (auto& [key, entry] : retiring.entries) {
    if (allEnded(entry.work)) ended.push_back(key);
  }
  for (const uint64_t key : ended) retiring.free(key);
  if (ended.empty()) {
    for (const EventPtr& event : retiring.entries.begin()->second.work) caller.blockOn(event);
  }
  return true;
}

void releaseAfterRetired(int device, std::function<void()> release) {
  Retiring& retiring = retiringOn(device);
  Lock lock(retiring.mutex);
  Events work;
  for (const auto& [key, entry] : retiring.entries) work.insert(work.end(), entry.work.begin(), entry.work.end());
  const uint64_t lastKey = retiring.lastKey;
  lock.unlock();
  watch(std::move(work), false, [&retiring, lastKey, device, release] {
    Lock freeing(retiring.mutex);
    retiring.freeWhile([&](uint64_t key, const auto&) { return key <= lastKey; });
    freeing.unlock();
    releaseInBackground(device, release);
  });
}

void releaseInBackground(int device, std::function<void()> release) noexcept {
  Releasing& releasing = releasingOn(device);
  try {
    const EventPtr job = Event::ofJob(Pool::Release, [&releasing, release] {
      release();
      ++releasing.count;
    });
    Lock lock(releasing.mutex);
    if (!releasing.jobs.empty() && releasing.jobs.front()->ended())
      std::erase_if(releasing.jobs, std::mem_fn(&Event::ended));
    releasing.jobs.push_back(job);
  } catch (const std::system_error&) {
    release();  // the system refuses a thread, and this memory may be what it needs for one
  } catch (const std::bad_alloc&) {
  }
}

bool awaitReleased(Caller& caller, int device) {
  Releasing& releasing = releasingOn(device);
  Lock lock(releasing.mutex);
  return std::ranges::any_of(releasing.jobs, [&](const EventPtr& job) { return caller.blockOn(job); });
}

uint64_t releasedCount(int device) { return releasingOn(device).count; }

size_t retiringBytes(int device) { return retiringOn(device).bytes; }
uint64_t retiredCount(int device) { return retiringOn(device).count; }

}  // namespace uvec
