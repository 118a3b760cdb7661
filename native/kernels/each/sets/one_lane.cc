// The instructions for one call at a time.
#include "kernels/each/bytecode.h"

namespace uvec::each {
constexpr size_t kLanes = 1;
}

#include "kernels/each/lane_control.h"

const uvec::each::InstructionSet uvec::each::kOneLane = {"one-lane", kLanes, listInstructions, runBatches};
