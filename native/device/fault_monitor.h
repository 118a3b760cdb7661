// The driver reports a kernel's fault only to a later call. So that a program which makes none still hears of it, one
// thread probes the GPUs that have been started, twenty times a second.
#pragma once

namespace uvec {

// Call it after each GPU's start.
void monitorFaults();

}  // namespace uvec
