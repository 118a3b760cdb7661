#include "lease/control_block.h"

namespace uvec::control {

ControlBlock::ControlBlock()
    : threadLimit(std::min(addressLimit() / (64 * MiB), kMaxThreads)),  // V8 alone takes more for each worker
      vectorLimit(std::min(addressLimit() / (4 * KiB), kMaxVectors)),
      pages(std::make_shared<Pages>(sizeof(Globals) + kMaxThreads * sizeof(Thread) +
                                        threadLimit * kRecordsPerThread * sizeof(Record) + vectorLimit * sizeof(Header),
                                    Pages::Kind::Sparse)),
      threads(reinterpret_cast<Thread*>(pages->data() + sizeof(Globals))),
      records(reinterpret_cast<Record*>(threads + kMaxThreads)),
      headers(reinterpret_cast<Header*>(records + threadLimit * kRecordsPerThread)) {}

}  // namespace uvec::control
