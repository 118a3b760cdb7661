#include "memory/paged.h"

#include <numeric>

namespace uvec {
namespace {

std::atomic<size_t> scaledPieceBytes;
std::array<std::atomic<size_t>, kDeviceCount> addressesOn;

size_t ampleAddresses(size_t capacity, size_t piece, const Gpu* gpu) {
  const bool isHostMemory = !gpu || gpu->runsOnHost;
  // An array's buffer spans the reservation. From 4 GiB, Node 20 cannot post it, or make a byte array over all of it.
  if (isHostMemory && capacity <= 4 * GiB - 256 * MiB) return 4 * GiB - piece;
  return roundUp(std::max(isHostMemory ? 64 * GiB : std::min(64 * GiB, gpu->totalBytes), 4 * capacity), piece);
}

}  // namespace

Paging Paging::current() {
  const size_t scaled = scaledPieceBytes;
  return scaled ? Paging{scaled, 2 * scaled, true} : Paging{2 * MiB, 64 * MiB, false};
}

void Paging::setPieceBytes(size_t bytes) { scaledPieceBytes = bytes; }

std::vector<size_t> Paging::addressesFor(size_t capacity, size_t piece, const Gpu* gpu) const {
  static const bool isLimited = areAddressesLimited();
  if (isLimited) return {};
  const size_t ample = ampleAddresses(capacity, piece, gpu);
  // Room to grow is worth a quarter of the addresses at most. Later mirrors, the pools and other libraries need the
  // rest.
  const size_t inProcess = std::accumulate(addressesOn.begin(), addressesOn.end(), ample);
  const bool isAffordable = !isScaledDown && inProcess <= Pages::kProcessAddresses / 4 &&
                            (!gpu || addressesOn[gpu->device] + ample <= gpu->addressBytes / 4);
  std::vector<size_t> sizes;
  if (isAffordable) sizes.push_back(ample);
  for (const size_t smaller : {roundUp(2 * capacity, piece), roundUp(capacity, piece)}) {
    if (sizes.empty() || smaller < sizes.back()) sizes.push_back(smaller);
  }
  return sizes;
}

PagedMemory::PagedMemory(Gpu* owner, size_t piece, size_t addresses) : pieceBytes(piece), addressBytes(addresses) {
  gpu = owner;
  isPaged = true;
  addressesOn[gpu ? gpu->device : kHost] += addressBytes;
}

PagedMemory::~PagedMemory() { addressesOn[gpu ? gpu->device : kHost] -= addressBytes; }

}  // namespace uvec
