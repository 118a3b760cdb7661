// The one way in which kernels reach a device: built-in, compiled and users' ones, singly or as a graph.
// src/run/submit.ts is its other half, and holds the leases.
#pragma once

#include "operations/repeated_launches.h"

namespace uvec {

enum class CallEnding { Returned, Threw, CutShort };

// Calls the JavaScript function that a launch of `uvec_call` names.
using CallBack = std::function<CallEnding(size_t index)>;

// Queues the launches on the caller's stream, or on the host runs them, and gives vectors their new lengths. Unless the
// result is Done it has done nothing. If a launch is refused, what those before it were given to write is spoiled.
// If a function throws, what was to be overwritten is poisoned, and the result is Done. All that was to be written is
// poisoned if the function was cut short, or is part of a graph. `packet.head.times` becomes the number of runs.
Status submit(Caller& caller, int device, Packet& packet, std::vector<Operand> operands, BuiltGraph* built,
              RepeatedLaunches& repeated, const CallBack& callBack);

}  // namespace uvec
