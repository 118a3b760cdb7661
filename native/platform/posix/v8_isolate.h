#pragma once

namespace uvec::v8 {

// This thread's v8::Isolate, or null if the process does not export the function that gives it.
void* currentIsolate();

}  // namespace uvec::v8
