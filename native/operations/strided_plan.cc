#include "operations/strided_plan.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <optional>

namespace uvec {
namespace {

// Makes the target's steps positive and rising, and joins the axes that continue each other on both sides.
void simplifyAxes(StridedCopy& copy) {
  std::erase_if(copy.axes, [](const CopyAxis& axis) { return axis.size == 1; });
  for (CopyAxis& axis : copy.axes) {
    if (axis.targetStep >= 0) continue;
    copy.source += (axis.size - 1) * axis.sourceStep;
    copy.target += (axis.size - 1) * axis.targetStep;
    axis = {axis.size, -axis.sourceStep, -axis.targetStep};
  }
  std::ranges::sort(copy.axes, {}, &CopyAxis::targetStep);
  for (size_t index = copy.axes.size(); index-- > 1;) {
    CopyAxis &inner = copy.axes[index - 1], &outer = copy.axes[index];
    if (outer.sourceStep != inner.size * inner.sourceStep || outer.targetStep != inner.size * inner.targetStep)
      continue;
    inner.size *= outer.size;
    copy.axes.erase(copy.axes.begin() + index);
  }
}

// Counts the first axis in the widest words that sizes and alignment allow, and gives their size.
u32 widenWords(StridedCopy& copy) {
  if (copy.axes.empty()) copy.axes.push_back({1, 1, 1});
  CopyAxis& first = copy.axes[0];
  if (first.sourceStep != 1 || first.targetStep != 1) return 1;
  uint64_t bits = 16 | copy.source | copy.target | first.size;
  for (const CopyAxis& axis : std::span(copy.axes).subspan(1)) bits |= axis.sourceStep | axis.targetStep;
  const u32 word = 1u << std::countr_zero(bits);
  first = {first.size / word, word, word};
  if (first.size == 1 && copy.axes.size() > 1) copy.axes.erase(copy.axes.begin());
  return word;
}

StridedParams walkOf(const StridedCopy& copy, u32 word) {
  StridedParams walk{copy.source, copy.target, 1, word, 0, false, {}};
  for (const CopyAxis& axis : copy.axes) {
    const u32 size = axis.size, shift = std::bit_width(size - 1);
    const u32 magic = (((u64{1} << shift) - size) << 32) / size + 1;
    walk.axes[walk.rank++] = {axis.sourceStep, axis.targetStep, size, magic, shift};
    walk.count *= size;
  }
  return walk;
}

StridedLaunch directLaunch(const StridedCopy& copy, u32 word) {
  StridedParams walk = walkOf(copy, word);
  const auto sourceStep = [](const CopyAxis& axis) { return std::abs(axis.sourceStep); };
  walk.revisitsLines = copy.axes[0].sourceStep == 0 || !std::ranges::is_sorted(copy.axes, {}, sourceStep);
  const u32 blocks = divideUp(walk.count, kStridedThreads * kDirectAccesses);
  return {"uvec_strided_" + std::to_string(word), {{blocks, 1, 1}, {kStridedThreads, 1, 1}}, walk};
}

TileSide sideOf(const CopyAxis& axis, u32 length) {
  return {static_cast<int>(axis.sourceStep), static_cast<int>(axis.targetStep), static_cast<u32>(axis.size), length,
          UINT32_MAX / length + 1};
}

// Near a square of `capacity` words. What a short axis leaves goes to the other, in whole warps.
std::pair<u32, u32> tileLengths(u32 first, u32 second, u32 capacity) {
  const u32 side = 1u << std::countr_zero(capacity) / 2;
  const u32 shorter = std::min({first, second, side});
  const u32 longer = std::min(std::max(first, second), capacity / shorter / side * side);
  return first < second ? std::pair(shorter, longer) : std::pair(longer, shorter);
}

// Whether, on one side of the copy, the walk of every tile falls into aligned runs of four bytes.
bool packsWords(const StridedCopy& copy, u32 word, size_t fast, size_t slow, u32 fastLength, uint64_t address,
                int64_t CopyAxis::* step) {
  const CopyAxis &inner = copy.axes[fast], &outer = copy.axes[slow];
  const bool rowsAdjoin = fastLength == inner.size && outer.*step == inner.size * word;
  uint64_t bits = address | (rowsAdjoin ? inner.size * outer.size * word : inner.size * word | outer.*step);
  for (const CopyAxis& axis : std::span(copy.axes).subspan(2)) bits |= axis.*step;
  return inner.*step == word && bits % 4 == 0;
}

std::optional<StridedLaunch> tiledLaunch(StridedCopy copy, u32 word) {
  auto& axes = copy.axes;
  const auto fastest = std::ranges::min_element(
      axes, {}, [](const CopyAxis& axis) { return axis.sourceStep ? std::abs(axis.sourceStep) : INT64_MAX; });
  if (fastest == axes.begin() || axes[0].sourceStep == 0) return {};
  std::rotate(axes.begin() + 1, fastest, fastest + 1);
  const CopyAxis written = axes[0], read = axes[1];
  if (std::max(std::abs(written.sourceStep), read.targetStep) > INT_MAX) return {};

  u32 capacity = kTileBytes / word;
  auto lengths = tileLengths(written.size, read.size, capacity);
  const bool packed = word < 4 && packsWords(copy, word, 0, 1, lengths.first, copy.target, &CopyAxis::targetStep) &&
                      packsWords(copy, word, 1, 0, lengths.second, copy.source, &CopyAxis::sourceStep);
  if (word < 4 && !packed) {
    capacity = kTileBytes / 4;
    lengths = tileLengths(written.size, read.size, capacity);
  }
  const auto [rows, columns] = lengths;
  if (rows * columns < capacity / 8) return {};  // most threads would idle, and the cache holds such a tile anyway

  const auto inTiles = [](const CopyAxis& axis, u32 length) {
    return CopyAxis{(axis.size + length - 1) / length, axis.sourceStep * length, axis.targetStep * length};
  };
  axes[0] = inTiles(written, rows);
  axes[1] = inTiles(read, columns);
  const TileParams params{walkOf(copy, word), sideOf(written, rows), sideOf(read, columns)};
  const u32 sharedBytes = (capacity + capacity / columns + 1) * word;  // every access has a place, and rows a pad
  return StridedLaunch{(packed ? "uvec_tiled_packed_" : "uvec_tiled_") + std::to_string(word),
                       {{params.tiles.count, 1, 1}, {kStridedThreads, 1, 1}, sharedBytes},
                       params};
}

void addLaunches(StridedCopy copy, std::vector<StridedLaunch>& launches) {
  simplifyAxes(copy);
  StridedCopy inWords = copy;
  const u32 word = widenWords(inWords);
  int64_t count = 1;
  for (const CopyAxis& axis : inWords.axes) count *= axis.size;
  if (count <= INT_MAX) {
    auto tiled = tiledLaunch(inWords, word);
    launches.push_back(tiled ? std::move(*tiled) : directLaunch(inWords, word));
    return;
  }
  CopyAxis& longest = *std::ranges::max_element(copy.axes, {}, &CopyAxis::size);
  const int64_t size = longest.size, part = std::bit_floor<uint64_t>(size - 1);  // a power of two keeps the alignment
  longest.size = part;
  addLaunches(copy, launches);
  longest.size = size - part;
  copy.source += part * longest.sourceStep;
  copy.target += part * longest.targetStep;
  addLaunches(std::move(copy), launches);
}

}  // namespace

std::vector<StridedLaunch> planStridedCopy(StridedCopy copy) {
  std::vector<StridedLaunch> launches;
  addLaunches(std::move(copy), launches);
  return launches;
}

}  // namespace uvec
