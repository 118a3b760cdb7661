// While it compiles, NVRTC takes over SIGINT and SIGTERM, and it puts the handlers back without their flags. Node's
// own handler then raises the signal at itself for ever, so that nothing but SIGKILL ends the process.
#pragma once

#include "platform/basics.h"

namespace uvec {

// When the last guard ends, the handlers are as they were before the first, unless the program has changed them.
class SignalGuard : Immovable {
 public:
  SignalGuard();
  ~SignalGuard();
};

}  // namespace uvec
