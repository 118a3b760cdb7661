// The instructions for x64 with AVX2 and FMA. CMakeLists.txt has the flags.
#include "kernels/each/bytecode.h"

namespace uvec::each {
constexpr size_t kLanes = kMostLanes;
}

#include "kernels/each/lane_control.h"

const uvec::each::InstructionSet uvec::each::kAvx2 = {"avx2", kLanes, listInstructions, runBatches};
