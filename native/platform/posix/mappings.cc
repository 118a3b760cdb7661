#include "platform/mappings.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "platform/posix/tuning.h"

namespace uvec {
namespace {

size_t limitOn(decltype(RLIMIT_AS) resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : limit.rlim_cur;
}

}  // namespace

size_t systemPage() { return sysconf(_SC_PAGESIZE); }

size_t systemBytes() {
  static const size_t bytes = sysconf(_SC_PHYS_PAGES) * systemPage();
  return bytes;
}

size_t addressLimit() { return limitOn(RLIMIT_AS); }

bool areAddressesLimited() {
  return refusesOvercommit() || addressLimit() != SIZE_MAX || limitOn(RLIMIT_DATA) != SIZE_MAX;
}

bool isMapped(uint64_t address) { return msync(toPointer(roundDown(address, systemPage())), 1, MS_ASYNC) == 0; }

std::byte* mapPages(size_t bytes, Pages::Kind kind) {
  const size_t slack = kind != Pages::Kind::Sparse && bytes > Pages::kHugePage ? Pages::kHugePage : 0;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (kind == Pages::Kind::Dense ? 0 : MAP_NORESERVE);
  void* mapping = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;

  auto* data = static_cast<std::byte*>(mapping);
  if (slack > 0) {
    const size_t head = roundUp(toAddress(data), slack) - toAddress(data);
    if (head > 0) munmap(data, head);
    data += head;
    munmap(data + bytes, slack - head);
  }
  adviseMapping(data, bytes, kind);
  return data;
}

void unmapPages(std::byte* data, size_t bytes) { munmap(data, bytes); }

}  // namespace uvec
