// Copies between two devices.
#pragma once

#include "residency/work.h"

namespace uvec {

// The operands are the target and the source, with parts of the same sizes.
Status cross(Caller& caller, Work& work);

}  // namespace uvec
