#include "lease/control_block.h"

#include <sys/resource.h>

namespace uvec::control {
namespace {

// How many things there can be if each needs `bytes` of the process's address space.
size_t affordable(size_t bytes, size_t most) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return std::min<size_t>(limit.rlim_cur / bytes, most);
}

}  // namespace

ControlBlock::ControlBlock()
    : threadLimit(affordable(64 * MiB, kMaxThreads)),  // V8 alone takes more for each worker
      vectorLimit(affordable(4 * KiB, kMaxVectors)),
      pages(std::make_shared<Pages>(sizeof(Globals) + kMaxThreads * sizeof(Thread) +
                                        threadLimit * kRecordsPerThread * sizeof(Record) + vectorLimit * sizeof(Header),
                                    Pages::Kind::Sparse)),
      threads(reinterpret_cast<Thread*>(pages->data() + sizeof(Globals))),
      records(reinterpret_cast<Record*>(threads + kMaxThreads)),
      headers(reinterpret_cast<Header*>(records + threadLimit * kRecordsPerThread)) {}

}  // namespace uvec::control
