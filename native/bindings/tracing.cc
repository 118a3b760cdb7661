// Bindings for labels, for what a thread has queued, and for the trace.
#include <unistd.h>

#include "bindings/bind.h"
#include "residency/registry.h"
#include "trace/timeline.h"

namespace uvec {
namespace {

void setLabel(Session&, VectorPtr vector, std::string text) {
  const VectorLock lock = vector->lock();
  vector->extras().label = std::move(text);
}

// Null if it has none, or has ended.
Napi::Value label(Session& session, size_t id) {
  const VectorPtr vector = findVector(id);
  const std::string text = vector ? vector->label() : "";
  return text.empty() ? session.env.Null() : Napi::Value(Napi::String::New(session.env, text));
}

void collectActivities(Session& session, bool collects) {
  session.collectsActivities = collects;
  session.activities.clear();
}

// Makes the oldest the current one. Its last two results are the nanoseconds since it was queued, and since it ended.
bool nextActivity(Session& session, Numbers results) {
  session.currentActivity = {};
  if (session.activities.empty()) return false;
  const Activity& next = session.currentActivity = std::move(session.activities.front());
  session.activities.pop_front();
  const auto since = [now = Clock::now()](Clock::time_point time) -> size_t {
    return std::chrono::nanoseconds(now - time).count();
  };
  setResults(results, {static_cast<size_t>(next.kind), next.vectorId, next.range.begin, next.range.end, next.bytes,
                       next.parts, static_cast<size_t>(next.from), static_cast<size_t>(next.to), next.ended != nullptr,
                       since(next.queuedAt), since(next.notedAt)});
  return true;
}

void trace(Session&, std::string event) {
  if (TraceFile* file = TraceFile::get()) file->append(event);
}

void traceActivity(Session& session, std::string event) {
  TraceFile* file = TraceFile::get();
  if (file && session.currentActivity.ended) traceWhenEnded(*file, session.currentActivity, std::move(event));
}

}  // namespace

void exportTracing(Exports& exports, int nodeThreadId) {
  TraceFile* file = TraceFile::get();
  if (file) file->nameThread(getpid(), nodeThreadId, nodeThreadId == 0 ? "main" : concat("worker ", nodeThreadId));
  exports.group("session")["tracing"] = file != nullptr;
  exports.add<setLabel>("trace", "setLabel");
  exports.add<label>("trace", "label");
  exports.add<collectActivities>("trace", "collectActivities");
  exports.add<nextActivity>("trace", "nextActivity");
  exports.add<trace>("trace", "trace");
  exports.add<traceActivity>("trace", "traceActivity");
}

}  // namespace uvec
