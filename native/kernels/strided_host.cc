// The host implementations of the kernels in strided.cu.
#include <algorithm>
#include <cstring>

#include "kernels/host_kernel.h"
#include "kernels/strided_params.h"
#include "platform/basics.h"
#include "platform/crew.h"

namespace uvec {
namespace {

constexpr size_t kStridedTaskBytes = 32 * KiB;

struct StridedPlace {
  u64 source, target;
  u32 at[kStridedAxes];
};

StridedPlace placeOf(const StridedParams& params, u32 index) {
  StridedPlace place{params.source.address + params.sourceOffset, params.target.address + params.targetOffset, {}};
  for (u32 number = 0; number < params.rank; ++number) {
    const StridedAxis& axis = params.axes[number];
    place.at[number] = index % axis.size;
    place.source += place.at[number] * axis.sourceStep;
    place.target += place.at[number] * axis.targetStep;
    index /= axis.size;
  }
  return place;
}

// To the start of the next run along the first axis.
void nextRun(const StridedParams& params, StridedPlace& place) {
  for (u32 number = 0; number < params.rank; ++number) {
    const StridedAxis& axis = params.axes[number];
    const bool carries = number == 0 || place.at[number] + 1 == axis.size;
    const long long move = carries ? -static_cast<long long>(place.at[number]) : 1;
    place.at[number] += move;
    place.source += move * axis.sourceStep;
    place.target += move * axis.targetStep;
    if (!carries) return;
  }
}

template <long long bytes>
void copyRun(u64 target, long long targetStep, u64 source, long long sourceStep, size_t count) {
  if (targetStep == bytes && sourceStep == bytes && count >= 8) {
    std::memmove(toPointer(target), toPointer(source), count * bytes);
    return;
  }
#pragma GCC unroll 4
  for (; count > 0; --count, target += targetStep, source += sourceStep) {
    std::memmove(toPointer(target), toPointer(source), bytes);
  }
}

template <long long bytes>
void copyPlaces(const StridedParams& params, u32 begin, u32 end) {
  const StridedAxis& axis = params.axes[0];
  for (StridedPlace place = placeOf(params, begin); begin < end; nextRun(params, place)) {
    const u32 count = std::min(axis.size - place.at[0], end - begin);
    copyRun<bytes>(place.target, axis.targetStep, place.source, axis.sourceStep, count);
    begin += count;
  }
}

// Through a buffer, as on a GPU: rows that are a power of two apart would evict each other from the cache.
template <long long bytes>
void copyPlaces(const TileParams& params, u32 begin, u32 end) {
  const TileSide &written = params.written, &read = params.read;
  alignas(64) std::byte buffer[kTileBytes];
  const u64 tile = toAddress(buffer);
  for (u32 index = begin; index < end; ++index) {
    const StridedPlace place = placeOf(params.tiles, index);
    const long long rows = std::min(written.length, written.size - place.at[0] * written.length);
    const long long columns = std::min(read.length, read.size - place.at[1] * read.length);
    const long long pitch = columns * bytes;
    if (read.sourceStep == bytes && written.sourceStep == pitch) {
      copyRun<bytes>(tile, bytes, place.source, bytes, rows * columns);
    } else {
      for (long long row = 0; row < rows; ++row) {
        copyRun<bytes>(tile + row * pitch, bytes, place.source + row * written.sourceStep, read.sourceStep, columns);
      }
    }
    for (long long column = 0; column < columns; ++column) {
      copyRun<bytes>(place.target + column * read.targetStep, written.targetStep, tile + column * bytes, pitch, rows);
    }
  }
}

template <class Params>
void copyInParallel(const Params& params, const StridedParams& walk, size_t placesPerTask) {
  const size_t tasks = divideUp(walk.count, placesPerTask);
  shareTasks(tasks, tasks * std::chrono::nanoseconds(kStridedTaskBytes / walk.wordBytes), [&](size_t task) {
    const u32 begin = task * placesPerTask, end = std::min<size_t>(begin + placesPerTask, walk.count);
    switch (walk.wordBytes) {
      case 1:
        return copyPlaces<1>(params, begin, end);
      case 2:
        return copyPlaces<2>(params, begin, end);
      case 4:
        return copyPlaces<4>(params, begin, end);
      case 8:
        return copyPlaces<8>(params, begin, end);
      default:
        return copyPlaces<16>(params, begin, end);
    }
  });
}

void hostStrided(const StridedParams& params) { copyInParallel(params, params, kStridedTaskBytes / params.wordBytes); }

void hostTiled(const TileParams& params) { copyInParallel(params, params.tiles, kStridedTaskBytes / kTileBytes); }

const bool kStridedRegistered[] = {
    HostKernel::add<StridedParams, hostStrided>("uvec_strided_1"),
    HostKernel::add<StridedParams, hostStrided>("uvec_strided_2"),
    HostKernel::add<StridedParams, hostStrided>("uvec_strided_4"),
    HostKernel::add<StridedParams, hostStrided>("uvec_strided_8"),
    HostKernel::add<StridedParams, hostStrided>("uvec_strided_16"),
    HostKernel::add<TileParams, hostTiled>("uvec_tiled_1"),
    HostKernel::add<TileParams, hostTiled>("uvec_tiled_2"),
    HostKernel::add<TileParams, hostTiled>("uvec_tiled_4"),
    HostKernel::add<TileParams, hostTiled>("uvec_tiled_8"),
    HostKernel::add<TileParams, hostTiled>("uvec_tiled_16"),
    HostKernel::add<TileParams, hostTiled>("uvec_tiled_packed_1"),
    HostKernel::add<TileParams, hostTiled>("uvec_tiled_packed_2"),
};

}  // namespace
}  // namespace uvec
