#include "platform/exit_guard.h"
#include "platform/library.h"
#include "platform/process.h"

namespace uvec {

// `exit` destroys its own thread's thread_locals before it does anything else. This asks glibc itself, because the
// prebuilt addon's C++ library would use `atexit` for a thread_local.
void callFirstAtExit(void (*handler)()) {
  using Register = int (*)(void (*)(void*), void* object, void* inLibrary);
  static char anchor;
  if (const auto add = findFunction<Register>("__cxa_thread_atexit_impl")) {
    add([](void* given) { reinterpret_cast<void (*)()>(given)(); }, reinterpret_cast<void*>(handler), &anchor);
  } else {
    callAtExit(handler);
  }
}

}  // namespace uvec
