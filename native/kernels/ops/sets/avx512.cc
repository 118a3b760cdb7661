// Matrix products with AVX-512. CMakeLists.txt has the flags.
constexpr unsigned kVectorBytes = 64, kPanelVectors = 4;

#include "kernels/ops/micro_kernel_loops.h"

const uvec::ProductSet uvec::kAvx512Products = kProducts;
