// The inner loops of operations with AVX-512. CMakeLists.txt has the flags.
constexpr unsigned kVectorBytes = 64, kPanelVectors = 4;

#include "kernels/ops/micro_kernel_loops.h"
#include "kernels/ops/row_loop_code.h"

const uvec::ProductSet uvec::kAvx512Products = kProducts;
const uvec::RowLoops uvec::kAvx512Rows = kRows;
