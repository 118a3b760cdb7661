// Memory that JavaScript may see as a SharedArrayBuffer. Every buffer holds a reference, so the addresses stay
// good for as long as an array over them exists, whatever became of the vector.
#pragma once

#include <map>
#include <memory>

#include "platform/basics.h"

namespace uvec {

class Pages : Immovable {
 public:
  static constexpr size_t kHugePage = 2 * MiB;

  // Zeroed and aligned to at least 256 bytes. Throws OUT_OF_MEMORY. `sparse` is for tables that stay mostly unused.
  explicit Pages(size_t bytes, bool sparse = false);
  ~Pages();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

  // Makes the pages resident, on several threads. Their contents stay as they are.
  void populate();
  // Gives the pages back to the system and keeps the addresses.
  void discard();

  // The one V8 backing store over these pages; see bindings/shared_buffer.cc.
  std::mutex storeMutex;
  std::weak_ptr<void> store;

 private:
  bool mapped() const { return size_ >= 64 * KiB; }

  std::byte* data_ = nullptr;
  size_t size_;
};

// Finds pages by an address in them.
class PageIndex {
 public:
  void add(const std::shared_ptr<Pages>& pages);
  // Those that begin at `address`, or null.
  std::shared_ptr<Pages> remove(uint64_t address);
  // Those that hold all of the addresses, or null.
  std::shared_ptr<Pages> find(uint64_t address, size_t bytes);

 private:
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Pages>> byAddress_;
};

}  // namespace uvec
