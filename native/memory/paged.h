// The memory of a large mirror: addresses with room to grow, of which only some pieces are backed. Allocation decides
// which, and counts them. The ranges here are offsets from the memory's address.
#pragma once

#include "memory/resource.h"
#include "platform/range_set.h"

namespace uvec {

struct Paging {
  static Paging current();
  // For tests: pieces of this size, and paging from two pieces on. 0 restores the usual sizes.
  static void setPieceBytes(size_t bytes);

  // The sizes of reservation to try for a mirror on the host or on that GPU, from the largest down. There are none
  // where the process has too few addresses to spare.
  std::vector<size_t> addressesFor(size_t capacity, size_t piece, const Gpu* gpu = nullptr) const;
  // An emulated GPU usually keeps no cache and pins in one step, so that tests see each allocation and copy.
  bool actsLikeHardware(const Gpu& gpu) const { return !gpu.runsOnHost || isScaledDown; }

  size_t pieceBytes;
  size_t fromBytes;  // the least capacity that is paged
  bool isScaledDown;
};

// What pieces are wanted for.
struct Demand {
  Range range;  // that an operation needs, what is backed already included
  size_t capacity;
  bool appends = false;  // the range lies past the vector's length, so more is likely to follow
};

class PagedMemory : public Memory {
 public:
  PagedMemory(Gpu* owner, size_t piece, size_t addresses);
  ~PagedMemory() override;

  // Puts memory behind whole pieces that have none. False while the caller is blocked. Throws OUT_OF_MEMORY.
  virtual bool commit(Caller& caller, Range pieces, Demand demand) = 0;
  // Frees the memory behind the pieces. No work may still touch it.
  virtual void decommit(Range pieces) noexcept = 0;
  // Hands all pieces over to new addresses that have room for `capacity`. Null if there are none to be had.
  virtual std::unique_ptr<PagedMemory> relocate(size_t capacity) = 0;

  const size_t pieceBytes, addressBytes;
  // The bytes that Allocation counts as used. These are whole pieces, but for the one in which the capacity ends.
  RangeSet backed;
  std::mutex mutex;  // guards `backed`, since the vectors that `intoChunks` makes share their memory
};

// A pager's `allocate` only reserves addresses, as a PagedMemory. It gives null if the device has no virtual memory or
// addresses are refused. A GPU must have been started.
MemoryResource& hostPager();
MemoryResource& gpuPager(int device);

inline MemoryResource& pagerOf(int device) { return device == kHost ? hostPager() : gpuPager(device); }

}  // namespace uvec
