// Only Linux's NVRTC is known to change the handlers of signals.
#include "platform/signal_guard.h"

namespace uvec {

SignalGuard::SignalGuard() = default;
SignalGuard::~SignalGuard() = default;

}  // namespace uvec
