// The host implementation of the kernels of scan.cuh.
#include <utility>

#include "kernels/ops/host.h"
#include "kernels/ops/numbers.h"

namespace uvec {
namespace {

template <class T>
void scanRun(T* target, const T* source, u64 count, Sum<T> running, bool isExclusive) {
  for (u64 at = 0; at < count; ++at) {
    const Sum<T> next = running + toSum(source[at]);
    target[at] = fromSum<T>(isExclusive ? running : next);
    running = next;
  }
}

template <class T>
void hostScan(const ScanParams& p) {
  const u64 parts = partsOf(p.length, kTaskElements), partLength = lesser(p.length, kTaskElements);
  const auto forEach = [&](auto body) {
    forEachItem(p.rows * parts, partLength, [&](u64 item) {
      const u64 begin = item % parts * partLength, first = item / parts * p.length + begin;
      body(item, elementsOf<T>(p.target) + first, elementsOf<const T>(p.source) + first,
           lesser(partLength, p.length - begin));
    });
  };
  if (parts == 1) {
    return forEach(
        [&](u64, T* target, const T* source, u64 count) { scanRun(target, source, count, 0, p.isExclusive); });
  }
  // There are more tiles than parts, so their states have room for the sums.
  Sum<T>* sums = elementsOf<Sum<T>>(p.states);
  forEach([&](u64 item, T*, const T* source, u64 count) {
    // As on a GPU, narrow integers are added in 32 bits, which vector instructions do faster.
    typename Choice<kIsFloat<T> || sizeof(T) == 8, Sum<T>, u32>::Is own[4] = {};
    for (u64 at = 0; at + 4 <= count; at += 4) {
      for (u64 turn = 0; turn < 4; ++turn) own[turn] += toSum(source[at + turn]);
    }
    sums[item] = (own[0] + own[1]) + (own[2] + own[3]);  // only a row's last part has more, and its sum is not used
  });
  Sum<T> before = 0;
  for (u64 item = 0; item < p.rows * parts; ++item) {
    if (item % parts == 0) before = 0;
    const Sum<T> own = std::exchange(sums[item], before);
    before += own;
  }
  forEach([&](u64 item, T* target, const T* source, u64 count) {
    scanRun(target, source, count, sums[item], p.isExclusive);
  });
}

#define UVEC_ADD_SCAN(name, T)                                    \
  HostKernel::add<ScanParams, hostScan<T>>("uvec_scan_" #name) && \
      HostKernel::add<ScanParams, hostScan<T>>("uvec_scan_short_" #name) &&
const bool kScanRegistered = UVEC_WIDTHS(UVEC_ADD_SCAN) UVEC_FLOAT_TYPES(UVEC_ADD_SCAN) true;

}  // namespace
}  // namespace uvec
