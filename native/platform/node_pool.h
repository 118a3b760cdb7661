// Memory for the nodes of one container, which are all of one size. They lie close together, so a walk over thousands
// misses the cache far less than with malloc's. The memory goes back when the pool ends.
#pragma once

#include <memory_resource>
#include <utility>

namespace uvec {

class NodePool : public std::pmr::memory_resource {
 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    return freed_ ? std::exchange(freed_, *static_cast<void**>(freed_)) : fresh_.allocate(bytes, alignment);
  }
  void do_deallocate(void* node, size_t, size_t) override { *static_cast<void**>(node) = std::exchange(freed_, node); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  void* freed_ = nullptr;  // each holds the address of the next
  alignas(void*) std::byte first_[256];
  std::pmr::monotonic_buffer_resource fresh_{first_, sizeof first_};
};

}  // namespace uvec
