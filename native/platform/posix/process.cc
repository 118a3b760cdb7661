#include "platform/process.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "platform/basics.h"
#include "platform/posix/tuning.h"

namespace uvec {

int processId() { return getpid(); }

std::string environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

void startDetachedThread(std::function<void()> body) {
  constexpr size_t kLeastStack = 2 * MiB;  // macOS gives 512 KiB
  const auto run = [](void* given) -> void* {
    const std::unique_ptr<std::function<void()>> own(static_cast<std::function<void()>*>(given));
    nameThisThread("uvec");
    (*own)();
    return nullptr;
  };
  auto owned = std::make_unique<std::function<void()>>(std::move(body));
  pthread_attr_t attributes;
  size_t stackBytes = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &stackBytes);
  pthread_attr_setstacksize(&attributes, std::max(stackBytes, kLeastStack));
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, run, owned.get());
  pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category());
  owned.release();
}

void callAtExit(void (*handler)()) { std::atexit(handler); }

}  // namespace uvec
