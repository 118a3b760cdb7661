// This process: its environment, its threads and its exit.
#pragma once

#include <functional>
#include <string>

namespace uvec {

int processId();

// The value of an environment variable in UTF-8, or an empty string.
std::string environmentVariable(const char* name);

// UVEC_CHECK=1: host memory is never used again, and host mirrors are watched for stray writes.
inline bool checking() {
  static const bool enabled = environmentVariable("UVEC_CHECK") == "1";
  return enabled;
}

// Starts a thread that nobody joins. `body` must not throw. Throws std::system_error.
void startDetachedThread(std::function<void()> body);

// Has the exit call `handler` while the addon's threads still run, and before the handlers that were registered
// earlier. On Windows it is never called.
void callAtExit(void (*handler)());

}  // namespace uvec
