// Queued work in the trace. A thread polls the oldest event of each stream, and writes the work down when it has ended.
#pragma once

#include "device/caller.h"
#include "trace/trace_file.h"

namespace uvec {

// `event` is a JSON object, which gets the work's track and times.
void traceWhenEnded(TraceFile& file, Activity activity, std::string event);

}  // namespace uvec
