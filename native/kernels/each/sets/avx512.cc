// The instructions for x64 with AVX-512. CMakeLists.txt has the flags.
#include "kernels/each/bytecode.h"

namespace uvec::each {
constexpr size_t kLanes = kMostLanes;
}

#include "kernels/each/lane_control.h"

const uvec::each::InstructionSet uvec::each::kAvx512 = {"avx512", kLanes, listInstructions, runBatches};
