// What this processor can do.
#pragma once

#include <chrono>

namespace uvec {

// With FMA. Both are false on a processor that is no x64, and where the system does not save those registers.
bool hasAvx2();
// F, DQ, BW and VL.
bool hasAvx512();

// For a loop that polls. It gives the core away, and then sleeps, the longer the loop has waited.
void pauseBriefly(std::chrono::nanoseconds waited);

}  // namespace uvec
