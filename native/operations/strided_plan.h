// From two layouts of one shape to the launches that copy between them.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "device/kernel.h"
#include "kernels/strided_params.h"

namespace uvec {

struct CopyAxis {
  int64_t size;
  int64_t sourceStep;  // in bytes
  int64_t targetStep;
};

// The bytes of an element are one of the axes. None is empty.
struct StridedCopy {
  uint64_t source;
  uint64_t target;
  std::vector<CopyAxis> axes;
};

struct StridedLaunch {
  std::string kernel;
  LaunchShape shape;
  std::variant<StridedParams, TileParams> params;
};

// One launch, unless there are 2³¹ words or more.
std::vector<StridedLaunch> planStridedCopy(StridedCopy copy);

}  // namespace uvec
