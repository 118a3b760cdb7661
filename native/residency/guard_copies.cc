#include "residency/guard_copies.h"

#include <algorithm>
#include <cstring>

namespace uvec {

void takeGuardCopy(Vector& vector, Range range) {
  const Mirror* host = vector.mirror(kHost);
  if (!host) return;
  if (!vector.extras().guardCopy)
    vector.extras().guardCopy = std::make_unique<Pages>(vector.capacity(), Pages::Kind::Sparse);
  vector.extents.update(range, [&](Range part, Extent& extent) {
    if (extent.guarded || !(extent.valid & maskOf(kHost))) return;
    std::memcpy(vector.extras().guardCopy->data() + part.begin, toPointer(host->address() + part.begin), part.size());
    extent.guarded = true;
  });
}

std::optional<size_t> findStrayWrite(Vector& vector, Range range) {
  std::optional<size_t> broken;
  vector.extents.forEach(range, [&](Range part, Extent& extent) {
    if (!extent.guarded) return;
    const std::byte* actual = toPointer(vector.mirror(kHost)->address());
    std::byte* expected = vector.extras().guardCopy->data();
    if (std::memcmp(actual + part.begin, expected + part.begin, part.size()) == 0) return;
    if (!broken) broken = std::mismatch(actual + part.begin, actual + part.end, expected + part.begin).first - actual;
    std::memcpy(expected + part.begin, actual + part.begin, part.size());
  });
  return broken;
}

}  // namespace uvec
