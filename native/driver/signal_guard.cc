#include "driver/signal_guard.h"

#include <dlfcn.h>
#include <signal.h>

#include <cstring>

namespace uvec {
namespace {

struct Guarded {
  struct Saved {
    int signal;
    struct sigaction action {};
  };

  std::mutex mutex;
  int guards = 0;
  Saved saved[2] = {{SIGINT}, {SIGTERM}};
};

bool belongsToNvrtc(void (*handler)(int)) {
  Dl_info info{};
  return dladdr(reinterpret_cast<void*>(handler), &info) && std::strstr(info.dli_fname, "nvrtc");
}

}  // namespace

SignalGuard::SignalGuard() {
  auto& guarded = immortal<Guarded>();
  Lock lock(guarded.mutex);
  if (guarded.guards++ > 0) return;
  for (auto& [signal, action] : guarded.saved) sigaction(signal, nullptr, &action);
}

SignalGuard::~SignalGuard() {
  auto& guarded = immortal<Guarded>();
  Lock lock(guarded.mutex);
  if (--guarded.guards > 0) return;
  for (const auto& [signal, action] : guarded.saved) {
    struct sigaction current {};
    sigaction(signal, nullptr, &current);
    if (current.sa_handler == action.sa_handler || belongsToNvrtc(current.sa_handler))
      sigaction(signal, &action, nullptr);
  }
}

}  // namespace uvec
