// Memory that JavaScript may see as a SharedArrayBuffer. Every buffer holds a reference, so the addresses stay
// good for as long as an array over them exists, whatever became of the vector.
#pragma once

#include <map>
#include <memory>

#include "platform/basics.h"

namespace uvec {

// The size of the machine's memory.
size_t systemBytes();
// The most addresses that the process may map, as `ulimit -v` sets it, or SIZE_MAX.
size_t addressLimit();
// Whether the system's settings make an address that is never used count like memory.
bool areAddressesLimited();
bool isMapped(uint64_t address);

class Pages : Immovable {
 public:
  static constexpr size_t kHugePage = 2 * MiB;
  static constexpr size_t kLeastMapped = 64 * KiB;  // less comes from the heap
  static constexpr size_t kProcessAddresses = size_t{1} << 47;

  enum class Kind {
    Dense,
    Sparse,    // a table that stays mostly unused
    Reserved,  // addresses to grow into, of which a part is used densely
  };

  // Zeroed and aligned to at least 256 bytes. Throws OUT_OF_MEMORY.
  explicit Pages(size_t bytes, Kind kind = Kind::Dense);
  ~Pages();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

  Range addresses() const { return Range{0, size_}.shifted(toAddress(data_)); }

  // The ranges below are offsets from `data`.
  // Makes the pages resident, on up to that many threads. Their contents stay as they are.
  void populate(Range range, size_t threads);
  // Gives the pages back to the system and keeps the addresses, which then read as zero.
  void discard(Range range);
  void discard();

  // Shows a memory file of the same size instead, until `discard()`. The size is a multiple of kLeastMapped. False if
  // the system refuses.
  bool mapFile(int descriptor);

  // The one V8 backing store over these pages; see bindings/shared_buffer.cc.
  std::mutex storeMutex;
  std::weak_ptr<void> store;

 private:
  bool mapped() const { return size_ >= kLeastMapped; }

  std::byte* data_ = nullptr;
  size_t size_;
  bool showsFile_ = false;
};

// Hands memory over from one `Pages` to another, without a copy where the system can. The source can still be touched.
void movePages(std::byte* target, std::byte* source, size_t bytes);
// For tests: the system call of the next move fails after it has unmapped its target, as it can before Linux 6.17.
void failNextPageMove();

// Finds pages by an address in them.
class PageIndex {
 public:
  void add(const std::shared_ptr<Pages>& pages);
  // Returns the pages that begin at `address`, or null.
  std::shared_ptr<Pages> remove(uint64_t address);
  // Returns the pages that hold all of the addresses, or null.
  std::shared_ptr<Pages> find(uint64_t address, size_t bytes);

 private:
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Pages>> byAddress_;
};

}  // namespace uvec
