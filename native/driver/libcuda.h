// The real driver, opened at run time so that the package works without one.
#pragma once

#include <string>

#include "driver/api.h"
#include "platform/library.h"

namespace uvec {

struct Libcuda {
  Library library;
  cu::Driver driver{};
  int version = 0;  // 12040 for CUDA 12.4
  int deviceCount = 0;
  std::string problem;  // why there is no device, with the remedy
};

// The first call opens and initialises the driver, which takes a third of a second.
const Libcuda& libcuda();

std::string errorName(const cu::Driver& driver, cu::Result result);

}  // namespace uvec
