// Bindings for labels, for what a thread has queued, and for the trace.
#include "bindings/bind.h"
#include "platform/process.h"
#include "residency/registry.h"
#include "trace/timeline.h"

namespace uvec {
namespace {

void setLabel(Session&, VectorPtr vector, std::string text) {
  const VectorLock lock = vector->lock();
  vector->extras().label = std::move(text);
}

// Returns null if the vector has no label, or has ended.
Napi::Value label(Session& session, size_t id) {
  const VectorPtr vector = findVector(id);
  const std::string text = vector ? vector->label() : "";
  return text.empty() ? session.env.Null() : Napi::Value(Napi::String::New(session.env, text));
}

// Forgets the activities so far, and chooses whether to keep those to come.
void collectActivities(Session& session, bool collects) {
  session.collectsActivities = collects;
  session.activities.clear();
}

// Returns false if no activity has that index. The last two results are the nanoseconds since it was queued and
// since it ended.
bool describeActivity(Session& session, size_t index, Numbers results) {
  if (index >= session.activities.size()) return false;
  const Activity& next = session.activities[index];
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

void traceActivity(Session& session, size_t index, std::string event) {
  TraceFile* file = TraceFile::get();
  if (!file || index >= session.activities.size() || !session.activities[index].ended) return;
  traceWhenEnded(*file, session.activities[index], std::move(event));
}

}  // namespace

void exportTracing(Exports& exports, int nodeThreadId) {
  TraceFile* file = TraceFile::get();
  if (file) file->nameThread(processId(), nodeThreadId, nodeThreadId == 0 ? "main" : concat("worker ", nodeThreadId));
  exports.group("session")["tracing"] = file != nullptr;
  exports.add<setLabel>("trace", "setLabel");
  exports.add<label>("trace", "label");
  exports.add<collectActivities>("trace", "collectActivities");
  exports.add<describeActivity>("trace", "describeActivity");
  exports.add<trace>("trace", "trace");
  exports.add<traceActivity>("trace", "traceActivity");
}

}  // namespace uvec
