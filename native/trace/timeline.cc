#include "trace/timeline.h"

#include <cstdio>
#include <deque>
#include <map>
#include <optional>

#include "platform/error.h"
#include "platform/executor.h"
#include "platform/futex.h"

namespace uvec {
namespace {

// Each device is shown as a process. No real one has so high an id.
constexpr int64_t kFirstDeviceProcess = int64_t{1} << 23;

std::string microseconds(Clock::duration duration) {
  const int64_t ns = std::chrono::nanoseconds(duration).count();
  return concat(ns / 1000, ".", std::to_string(1000 + ns % 1000).substr(1));
}

class Timeline {
 public:
  void add(TraceFile& file, Activity activity, std::string event) {
    Lock lock(mutex_);
    if (!file_) std::atexit([] { immortal<Timeline>().writeUnfinished(); });
    file_ = &file;
    trackOf(*activity.ended).queue.push_back({std::move(activity), std::move(event), {}});
    if (!polling_) startThread([this] { poll(); });
    polling_ = true;
  }

 private:
  struct Span {
    Activity activity;
    std::string event;
    std::optional<Clock::time_point> seenBegun;
  };

  // A stream, or the jobs on the host.
  struct Track {
    int64_t process, thread;
    Clock::time_point freeSince{};
    std::deque<Span> queue{};
  };

  Track& trackOf(const Event& event) {
    if (const auto found = tracks_.find(event.stream()); found != tracks_.end()) return found->second;
    const int device = event.gpu() ? event.gpu()->device : kHost;
    const Track track{kFirstDeviceProcess + device, kFirstDeviceProcess + kDeviceCount + std::ssize(tracks_)};
    file_->nameProcess(track.process, deviceName(device));
    file_->nameThread(track.process, track.thread, event.stream() ? "stream" : "jobs");
    return tracks_.emplace(event.stream(), track).first->second;
  }

  void writeFirst(Track& track) {
    Span& span = track.queue.front();
    const auto end = Clock::now();
    // What began and ended between two looks is shown from when it could have begun.
    const auto begin = span.seenBegun.value_or(std::max(span.activity.queuedAt, track.freeSince));
    if (!span.event.empty()) span.event.pop_back();
    file_->append(concat(span.event, R"(,"ph":"X","pid":)", track.process, R"(,"tid":)", track.thread, R"(,"ts":)",
                         microseconds(begin.time_since_epoch()), R"(,"dur":)", microseconds(end - begin), "}"));
    track.freeSince = end;
    track.queue.pop_front();
  }

  // Tells whether work is left.
  bool advance(Track& track) {
    while (!track.queue.empty()) {
      Span& span = track.queue.front();
      if (const EventPtr& begun = span.activity.begun; begun && !begun->ended()) {
        track.freeSince = Clock::now();
        return true;
      }
      if (!span.activity.ended->ended()) {
        if (!span.seenBegun) span.seenBegun = std::max(span.activity.queuedAt, track.freeSince);
        return true;
      }
      writeFirst(track);
    }
    return false;
  }

  void poll() {
    for (;; sleepFor(std::chrono::microseconds(10))) {
      Lock lock(mutex_);
      polling_ = false;
      for (auto& [stream, track] : tracks_) polling_ |= advance(track);
      if (!polling_) return;
    }
  }

  // At the process's exit, when the driver may no longer be asked.
  void writeUnfinished() {
    Lock lock(mutex_);
    for (auto& [stream, track] : tracks_) {
      while (!track.queue.empty()) writeFirst(track);
    }
  }

  std::mutex mutex_;
  TraceFile* file_ = nullptr;
  std::map<const Stream*, Track> tracks_;
  bool polling_ = false;
};

}  // namespace

void traceWhenEnded(TraceFile& file, Activity activity, std::string event) {
  immortal<Timeline>().add(file, std::move(activity), std::move(event));
}

}  // namespace uvec
