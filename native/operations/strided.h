// Copying between two strided layouts on one device.
#pragma once

#include "operations/strided_plan.h"
#include "residency/work.h"

namespace uvec {

// Each operand's range must be exactly what its side of `axes` spans, which also says where its first element is.
Status copyStrided(Caller& caller, Operand target, Operand source, std::vector<CopyAxis> axes, bool background);

}  // namespace uvec
