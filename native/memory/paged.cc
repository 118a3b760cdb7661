#include "memory/paged.h"

#include <sys/resource.h>

#include <fstream>

namespace uvec {
namespace {

std::atomic<size_t> scaledPieceBytes;
std::atomic<size_t> reservedAddresses;

// Under these settings an address that is never used counts like memory.
bool areAddressesLimited() {
  int overcommitMode = 0;
  std::ifstream("/proc/sys/vm/overcommit_memory") >> overcommitMode;
  return overcommitMode == 2 || std::ranges::any_of(std::array{RLIMIT_AS, RLIMIT_DATA}, [](auto resource) {
           rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
           getrlimit(resource, &limit);
           return limit.rlim_cur != RLIM_INFINITY;
         });
}

}  // namespace

Paging Paging::current() {
  const size_t scaled = scaledPieceBytes;
  return scaled ? Paging{scaled, 2 * scaled, true} : Paging{2 * MiB, 64 * MiB, false};
}

void Paging::setPieceBytes(size_t bytes) { scaledPieceBytes = bytes; }

size_t Paging::addressesFor(size_t capacity, bool isHostMemory) const {
  constexpr size_t kQuarterOfAll = 32 * 1024 * GiB;
  static const bool isLimited = areAddressesLimited();
  if (isLimited) return 0;
  if (isScaledDown || reservedAddresses > kQuarterOfAll) return roundUp(2 * capacity, pieceBytes);
  // An array's buffer spans the reservation. From 4 GiB, Node 20 cannot post it, or make a byte array over all of it.
  if (isHostMemory && capacity <= 4 * GiB - 256 * MiB) return 4 * GiB - pieceBytes;
  return std::max(64 * GiB, roundUp(4 * capacity, pieceBytes));
}

PagedMemory::PagedMemory(size_t piece, size_t addresses) : pieceBytes(piece), addressBytes(addresses) {
  isPaged = true;
  reservedAddresses += addressBytes;
}

PagedMemory::~PagedMemory() { reservedAddresses -= addressBytes; }

}  // namespace uvec
