// The built-in kernels in C++: what the host runs in their place, and the emulator too.
#pragma once

#include <string_view>

#include "kernels/params.h"

namespace uvec {

void hostKernel(const FillParams& params);
void hostKernel(const RepeatParams& params);
void hostKernel(const DigestParams& params);
void hostKernel(const GatherParams& params);

struct Twin {
  std::string_view name;
  size_t paramBytes;
  void (*run)(const void* params);
};

const Twin* findTwin(std::string_view name);

}  // namespace uvec
