// Copies between two devices.
#pragma once

#include "residency/work.h"

namespace uvec {

// The operands are the target and the source, with parts of the same sizes. `forCaller` says that the caller's next
// work needs all of the range, and so loses nothing if the copy is in its way.
Status cross(Caller& caller, Work& work, bool forCaller = false);

}  // namespace uvec
