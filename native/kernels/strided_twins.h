// The strided copies in C++, for the host and the emulator.
#pragma once

#include "kernels/strided_params.h"

namespace uvec {

// The most that a tile holds.
constexpr u32 kTileBytes = kStridedThreads * kTileAccesses<4> * 4;

void runTwin(const StridedParams& params);
void runTwin(const TileParams& params);

}  // namespace uvec
