// A GPU's virtual memory: reservations of addresses, and the physical memory that is mapped into them.
//
// A mapping costs about the same whatever its size, so one covers many pieces. When none of them is in use it is spare,
// and stays where it is: using it again takes no call of the driver. A reservation whose mirror has ended is kept for
// the sake of its spare mappings. New memory is only taken once as much spare memory has been given back.
#pragma once

#include <list>

#include "memory/paged.h"

namespace uvec {

class GpuMappings : Immovable {
  struct Mapping;
  using MappingPlace = std::list<Mapping>::iterator;

 public:
  struct Reservation {
    Gpu& gpu;
    cu::Address address;
    size_t bytes, pieceBytes;
    bool keepsSpare;
    std::list<Reservation>::iterator place{};
    RangeSet used{};
    std::map<size_t, MappingPlace> byEnd{};
  };

  // How a range is to be mapped.
  struct Layout {
    size_t unitBytes;       // a new mapping ends at the next multiple of this
    size_t aheadBytes = 0;  // the last new mapping reaches this far past the range
    size_t slackBytes = 0;  // a spare mapping is replaced if it is larger than this plus twice its part of the range
    bool isFirstApart = false, isLastApart = false;  // that piece gets a mapping of its own
  };

  static GpuMappings& of(int device) { return immortal<std::array<GpuMappings, kDeviceCount>>()[device]; }

  // Takes the idle reservation that has the most mapped in its first `capacity` bytes, or a new one if none has
  // anything there. Null if the driver refuses the addresses.
  Reservation* reserve(Gpu& gpu, size_t bytes, size_t pieceBytes, size_t capacity);
  // Reserves addresses. If the driver refuses, the idle reservations are freed and it is asked again.
  cu::Result reserveAddresses(Gpu& gpu, cu::Address& address, size_t bytes);
  void giveBack(Reservation& reservation) noexcept;

  // The GPU's context must be current. On failure none of the range is in use.
  cu::Result use(Reservation& reservation, Range pieces, Layout layout);
  void stopUsing(Reservation& reservation, Range pieces) noexcept;
  // Moves what is in use to the same offsets of an unused reservation. On failure nothing has moved.
  cu::Result move(Reservation& from, Reservation& to);

  // Gives all spare memory back to the driver. False if there was none.
  bool releaseSpare() noexcept;
  size_t mappedBytes() const { return mappedBytes_; }

 private:
  struct Mapping {
    Reservation* owner;
    Range range;
    cu::MemoryHandle handle;
    bool isSpare = false;
  };

  std::vector<MappingPlace> mappingsIn(Reservation& reservation, Range range);
  void classify(Reservation& reservation, Range range);
  void markUnused(Reservation& reservation, Range pieces);
  cu::Result map(Reservation& reservation, Range range);
  bool unmap(MappingPlace mapping, cu::MemoryHandle* kept = nullptr);
  void freeEmptyReservations();
  bool freeIdleReservations() noexcept;

  std::mutex mutex_;
  std::list<Reservation> active_, idle_;
  std::list<Mapping> inUse_, spare_;  // the spare ones in the order in which they became so
  std::atomic<size_t> mappedBytes_ = 0;
};

}  // namespace uvec
