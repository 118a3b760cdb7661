// The strided copies in C++, for the host and the emulator.
#pragma once

#include "kernels/strided_params.h"

namespace uvec {

// The most that a tile holds.
constexpr u32 kTileBytes = kStridedThreads * kTileAccesses<4> * 4;

void hostKernel(const StridedParams& params);
void hostKernel(const TileParams& params);

}  // namespace uvec
