#include "platform/posix/v8_isolate.h"

#include "platform/library.h"
#include "platform/v8_calls.h"

namespace uvec::v8 {

void* currentIsolate() {
  static const auto getCurrent = findFunction<void* (*)()>("_ZN2v87Isolate10GetCurrentEv");
  return getCurrent ? getCurrent() : nullptr;
}

void collectGarbage() {
  static const auto lowMemory = findFunction<void (*)(void*)>("_ZN2v87Isolate21LowMemoryNotificationEv");
  if (void* isolate = currentIsolate(); isolate && lowMemory) lowMemory(isolate);
}

}  // namespace uvec::v8
