// The host implementation of the kernels of scan.cuh, for the emulator. The CPU's own scans are generated.
#include "kernels/ops/host.h"
#include "kernels/ops/numbers.h"

namespace uvec {
namespace {

template <class T>
void hostScan(const ScanParams& p) {
  forEachItem(p.rows, 2 * p.length, [&](u64 row) {
    Sum<T> running = 0;
    for (u64 at = row * p.length; at < (row + 1) * p.length; ++at) {
      const Sum<T> next = running + toSum(elementsOf<const T>(p.source)[at]);
      elementsOf<T>(p.target)[at] = fromSum<T>(p.isExclusive ? running : next);
      running = next;
    }
  });
}

#define UVEC_ADD_SCAN(name, T) HostKernel::add<ScanParams, hostScan<T>>("uvec_scan_" #name) &&
const bool kScanRegistered = UVEC_SCANNED_TYPES(UVEC_ADD_SCAN) true;

}  // namespace
}  // namespace uvec
