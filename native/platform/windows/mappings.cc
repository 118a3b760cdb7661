// Windows charges committed pages against its memory and paging file whether they are used or not, and a touch of a
// page that is only reserved is an access violation. So a mirror is committed whole, and mirrors get no room to grow.
//
// Sparse tables and the pages of disposed vectors are not worth their charge, but JavaScript may have arrays over them.
// An exception handler commits those on their first touch, as POSIX systems do. That fails only if Windows has no
// memory left, and then ends the process, as Linux would.
#include "platform/mappings.h"

#include <windows.h>

namespace uvec {
namespace {

struct Mappings {
  Mappings() { AddVectoredExceptionHandler(/* first */ TRUE, commitOnTouch); }

  static LONG CALLBACK commitOnTouch(EXCEPTION_POINTERS* exception) {
    constexpr size_t kStep = 64 * KiB;
    const EXCEPTION_RECORD& record = *exception->ExceptionRecord;
    if (record.ExceptionCode != EXCEPTION_ACCESS_VIOLATION || record.ExceptionInformation[0] == EXCEPTION_EXECUTE_FAULT)
      return EXCEPTION_CONTINUE_SEARCH;
    const uint64_t address = record.ExceptionInformation[1], begin = roundDown(address, kStep);
    const Locked<Mappings> all;
    const auto found = all->beginByEnd.upper_bound(address);
    if (found == all->beginByEnd.end() || address < found->second) return EXCEPTION_CONTINUE_SEARCH;
    const bool isCommitted =
        VirtualAlloc(toPointer(begin), std::min(kStep, found->first - begin), MEM_COMMIT, PAGE_READWRITE);
    return isCommitted ? EXCEPTION_CONTINUE_EXECUTION : EXCEPTION_CONTINUE_SEARCH;
  }

  std::mutex mutex;  // no mapping is touched while it is held
  std::map<uint64_t, uint64_t> beginByEnd;
};

}  // namespace

size_t systemPage() { return 4 * KiB; }

size_t systemBytes() {
  static const size_t bytes = [] {
    MEMORYSTATUSEX status{};
    status.dwLength = sizeof status;
    GlobalMemoryStatusEx(&status);
    return status.ullTotalPhys;
  }();
  return bytes;
}

size_t addressLimit() { return SIZE_MAX; }
bool areAddressesLimited() { return true; }

bool isMapped(uint64_t address) {
  MEMORY_BASIC_INFORMATION found;
  return VirtualQuery(toPointer(address), &found, sizeof found) != 0 && found.State == MEM_COMMIT;
}

std::byte* mapPages(size_t bytes, Pages::Kind kind) {
  const DWORD type = MEM_RESERVE | (kind == Pages::Kind::Sparse ? 0 : MEM_COMMIT);
  const auto release = [](void* mapping) { VirtualFree(mapping, 0, MEM_RELEASE); };
  std::unique_ptr<void, decltype(release)> data(VirtualAlloc(nullptr, bytes, type, PAGE_READWRITE));
  if (data) Locked<Mappings>()->beginByEnd[toAddress(data.get()) + bytes] = toAddress(data.get());
  return static_cast<std::byte*>(data.release());
}

void unmapPages(std::byte* data, size_t bytes) {
  Locked<Mappings>()->beginByEnd.erase(toAddress(data) + bytes);
  VirtualFree(data, 0, MEM_RELEASE);
}

void dropPages(std::byte* data, size_t bytes) { VirtualFree(data, bytes, MEM_DECOMMIT); }

void faultIn(std::byte*, size_t) {}

}  // namespace uvec
