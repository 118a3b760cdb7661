// The control block: the shared memory in which threads run the lease protocol. src/lease/control-block.ts describes
// every word, and has the same numbers. JavaScript can write anything here, so nothing read from it is trusted.
#pragma once

#include <atomic>
#include <memory>

#include "platform/pages.h"

namespace uvec::control {

constexpr size_t kMaxThreads = 512;
constexpr size_t kScannedRecords = 24;
constexpr size_t kRecordsPerThread = 32784;
constexpr size_t kIndexShards = 256;
constexpr size_t kMaxVectors = size_t{1} << 22;

using Word = std::atomic<int32_t>;

struct Globals {
  Word nextTicket;
  Word unused[15];
  Word threadCount;
  Word lossCount;
  Word moreUnused[14];
  Word indexedCounts[kIndexShards];
};

struct Thread {
  Word token, recordMask, blockedTicket, nodeThreadId, recordCount;
  Word unused[27];  // processors fetch cache lines in pairs
};

struct Record {
  enum : int32_t { kWrite = 1, kGranted = 4, kDirty = 16, kSlotShift = 7 };

  enum : int32_t { kStreamShift = 5, kDeviceMask = 31 };
  Word key, state, ticket, stream;
  std::atomic<double> begin, end;
};

struct Header {
  enum : int32_t { kDisposed = 1 };
  enum : int32_t {
    kHasKeepOnCopy = 1 << 26,
    kHostMirrored = 1 << 27,
    kUniform = 1 << 28,
    kHostReadable = 1 << 29,
    kHostWritable = 1 << 30
  };

  Word lock, epoch, era, state, waitWord, interested, summary, hostVersion;
  std::atomic<double> byteLength;
  Word offer;
  Word copyLocks[kDeviceCount];

  // Call this after a change that was made without the header lock, so that a grant which is under way starts over.
  void bumpEpoch() {
    if (epoch++ == -1) ++era;
  }
};

static_assert(sizeof(Globals) % 128 == 0 && sizeof(Thread) == 128 && sizeof(Record) == 32 && sizeof(Header) == 128);

// Globals, then kMaxThreads Threads, then the records of `threadLimit` threads, then `vectorLimit` Headers. That is a
// gibibyte of addresses, of which only the parts in use take memory. Where the process's address space is limited, as
// by `ulimit -v`, the two limits are lower, so that the block takes at most a twentieth of it.
struct ControlBlock {
  ControlBlock();

  const size_t threadLimit, vectorLimit;
  const std::shared_ptr<Pages> pages;
  Thread* const threads;
  Record* const records;
  Header* const headers;
};

inline ControlBlock& get() { return immortal<ControlBlock>(); }
inline Globals& globals() { return *reinterpret_cast<Globals*>(get().pages->data()); }
inline Record* recordsOf(size_t thread) { return get().records + thread * kRecordsPerThread; }

}  // namespace uvec::control
