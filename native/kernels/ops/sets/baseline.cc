// Matrix products with SSE2 or NEON. CMakeLists.txt has the flags.
constexpr unsigned kVectorBytes = 16, kPanelVectors = 2;

#include "kernels/ops/micro_kernel_loops.h"

const uvec::ProductSet uvec::kBaselineProducts = kProducts;
