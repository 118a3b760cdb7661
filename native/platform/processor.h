// What this processor can do.
#pragma once

#include <chrono>

namespace uvec {

// AVX2 comes with FMA and BMI2, and AVX-512 with DQ, BW and VL. Any processor that is no x64 has the baseline.
enum class VectorLevel { Baseline, Avx2, Avx512 };

// The highest that the processor has, and whose registers the system saves.
VectorLevel highestVectorLevel();
// The one that is in use. Only tests choose a lower one.
VectorLevel vectorLevel();
void useVectorLevel(VectorLevel level);

// For a loop that polls. It gives the core away, and then sleeps, the longer the loop has waited.
void pauseBriefly(std::chrono::nanoseconds waited);

}  // namespace uvec
