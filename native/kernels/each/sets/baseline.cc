// The instructions for any processor of the build's kind: SSE2 on x64, and NEON on arm64.
#include "kernels/each/bytecode.h"

namespace uvec::each {
constexpr size_t kLanes = kMostLanes;
}

#include "kernels/each/lane_control.h"

const uvec::each::InstructionSet uvec::each::kBaseline = {"baseline", kLanes, listInstructions, runBatches};
