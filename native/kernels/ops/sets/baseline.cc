// The inner loops of operations with SSE2 or NEON. CMakeLists.txt has the flags.
constexpr unsigned kVectorBytes = 16, kPanelVectors = 2;

#include "kernels/ops/micro_kernel_loops.h"
#include "kernels/ops/row_loop_code.h"

const uvec::ProductSet uvec::kBaselineProducts = kProducts;
const uvec::RowLoops uvec::kBaselineRows = kRows;
