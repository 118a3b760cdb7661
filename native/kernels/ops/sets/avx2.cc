// Matrix products with AVX2 and FMA. CMakeLists.txt has the flags.
constexpr unsigned kVectorBytes = 32, kPanelVectors = 2;

#include "kernels/ops/micro_kernel_loops.h"

const uvec::ProductSet uvec::kAvx2Products = kProducts;
