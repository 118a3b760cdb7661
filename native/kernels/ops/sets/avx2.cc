// The inner loops of operations with AVX2 and FMA. CMakeLists.txt has the flags.
constexpr unsigned kVectorBytes = 32, kPanelVectors = 2;

#include "kernels/ops/micro_kernel_loops.h"
#include "kernels/ops/row_loop_code.h"

const uvec::ProductSet uvec::kAvx2Products = kProducts;
const uvec::RowLoops uvec::kAvx2Rows = kRows;
