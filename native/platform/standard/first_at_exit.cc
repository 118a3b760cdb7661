#include "platform/exit_guard.h"
#include "platform/process.h"

namespace uvec {

void callFirstAtExit(void (*handler)()) { callAtExit(handler); }

}  // namespace uvec
