#include "platform/signal_guard.h"

#include <signal.h>

#include "platform/library.h"

namespace uvec {
namespace {

struct Guarded {
  struct Saved {
    int signal;
    struct sigaction action{};
  };

  std::mutex mutex;
  int guards = 0;
  Saved saved[2] = {{SIGINT}, {SIGTERM}};
};

}  // namespace

SignalGuard::SignalGuard() {
  const Locked<Guarded> guarded;
  if (guarded->guards++ > 0) return;
  for (auto& [signal, action] : guarded->saved) sigaction(signal, nullptr, &action);
}

SignalGuard::~SignalGuard() {
  const Locked<Guarded> guarded;
  if (--guarded->guards > 0) return;
  for (const auto& [signal, action] : guarded->saved) {
    struct sigaction current{};
    sigaction(signal, nullptr, &current);
    const bool isNvrtcs = libraryOf(reinterpret_cast<void*>(current.sa_handler)).find("nvrtc") != std::string::npos;
    if (current.sa_handler == action.sa_handler || isNvrtcs) sigaction(signal, &action, nullptr);
  }
}

}  // namespace uvec
