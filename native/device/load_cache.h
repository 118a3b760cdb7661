// Code that is compiled and loaded once for each GPU, by a job, however many threads ask for it.
#pragma once

#include <map>
#include <optional>

#include "device/caller.h"

namespace uvec {

template <class Code, class Loaded>
class LoadCache {
 public:
  // Null, and the caller is blocked, while the job that calls `load` runs. If that throws, one caller gets the error
  // and the next starts a new job, since the cause may pass: NVRTC gets installed, or memory is freed.
  const Loaded* use(Caller& caller, Gpu& gpu, const Code& code, Loaded (*load)(Gpu&, const Code&)) {
    Lock lock(mutex_);
    auto& [key, entry] = *entries_.try_emplace({&gpu, code}).first;
    if (!entry.job) {
      entry.job = Event::ofJob(Pool::Compile, [loaded = &entry.loaded, wanted = &key, load] {
        loaded->emplace(load(*wanted->first, wanted->second));
      });
    }
    if (caller.blockOn(entry.job)) return nullptr;
    if (const auto error = entry.job->error()) {
      entry.job = nullptr;
      std::rethrow_exception(error);
    }
    return &*entry.loaded;
  }

 private:
  struct Entry {
    EventPtr job;
    std::optional<Loaded> loaded;
  };

  std::mutex mutex_;
  std::map<std::pair<Gpu*, Code>, Entry> entries_;
};

}  // namespace uvec
