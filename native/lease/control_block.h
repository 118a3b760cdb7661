// The control block: the shared memory in which all threads of the process run the lease protocol. It holds a few
// globals, a row for each thread, a table of lease records for each thread, and a header for each vector. `npm run
// generate` gives TypeScript each field as an index into 32-bit words. JavaScript can write anything here, so nothing
// is trusted.
#pragma once

#include <atomic>
#include <memory>

#include "platform/pages.h"

namespace uvec::control {

constexpr size_t kMaxThreads = 512;
// A thread's first records are found by scanning its table. The others are found through the addon's index.
constexpr size_t kScannedRecords = 24;
constexpr size_t kRecordsPerThread = 32784;
constexpr size_t kIndexShards = 256;
constexpr size_t kMaxVectors = size_t{1} << 22;

using Word = std::atomic<int32_t>;

struct Globals {
  Word nextTicket;
  Word unused[15];
  Word threadCount;  // one more than the highest thread index ever used
  Word lossCount;    // of GPUs. Once it is not 0, a header's summary may be out of date, so ask the addon instead.
  Word unusedToo[14];
  Word indexedCounts[kIndexShards];  // of the indexed records for each slot modulo kIndexShards
};

// Only its thread writes it, or the addon on that thread's behalf when it joins and when it ends.
struct Thread {
  Word token;  // what it stores in locks that it holds: an even number that encodes its index. 0 once it has ended.
  Word recordMask;     // bit N is set if its record N, of the scanned ones, may be in use
  Word blockedTicket;  // of the request that it is blocked on, or 0. Deadlock detection reads it.
  Word nodeThreadId;
  Word recordCount;  // one more than the highest of its indexed records that it has ever used
  Word unused[11];
  Word queueWord;      // requests that are queued behind one of this thread's sleep on it, and they write it too
  Word unusedToo[15];  // processors fetch cache lines in pairs
};

// One range of a lease, or of a waiting request, in the table of the thread that made it.
struct Record {
  enum : int32_t {
    kWrites = 1,
    kOverwrites = 2,
    kGranted = 4,
    kAnnounced = 8,  // it waits. For a time, younger requests that have to wait too queue behind it.
    kDirty = 16,     // a user's code is writing the range. If the thread dies now, the addon poisons the range.
    kBiased = 32,    // its thread may take it again without the header lock. See src/lease/fast-paths.ts.
    kUrgent = 64,    // for that time, younger conflicting requests must let it go first even if the range is free
    kSlotShift = 7,
    kStreamShift = 5,
  };

  // The vector's slot shifted left, plus the flags, or 0 while the record is empty. It is stored last, so a thread that
  // sees it also sees the other words.
  Word key;
  Word recordState;  // the header's state when it was made, which tells which vector is meant if the slot is reused
  Word ticket;  // orders the requests that have had to wait. It is 0 if this one has not, and while a user's code runs.
  // While it is granted: the GPU on which other libraries queue work under the lease, plus the stream's number shifted
  // left. While it is announced: the time until which it holds others back.
  Word stream;
  std::atomic<double> begin, end;
};

struct Header {
  enum : int32_t {
    kDisposed = 1,
    kWrapped = 1 << 23,        // a mirror is another library's memory, which other vectors may be over too
    kUnaligned = 1 << 24,      // a mirror does not begin at a multiple of 16 bytes
    kTracksWrites = 1 << 25,   // it is an overwrite loan, which hands over only what has been written
    kHasKeepOnCopy = 1 << 26,  // `keepOn` names a device, so every write lease ends by queuing a copy there
    kHostMirrored = 1 << 27,
    kUniform = 1 << 28,       // the low bits of the summary are the devices where all of the vector is valid
    kHostReadable = 1 << 29,  // valid on the host, and no queued work writes it there
    kHostWritable = 1 << 30,  // valid on the host alone, and no queued work touches it there
  };

  Word lock;
  // Tells whether the vector may have changed. A writer increments it before scanning the records, and the addon does
  // after a resize or a dispose. A reader that still sees the epoch of its last read may skip the lock and the addon.
  Word epoch;
  Word era;          // how often the epoch has wrapped around
  Word state;        // twice the number of vectors that the slot has served before, plus kDisposed once this one is
  Word waitWord;     // the requests at the head of a queue sleep on it. See src/lease/wait-words.ts.
  Word interested;   // bit N is set if a thread whose index is N modulo 32 may have records for the vector
  Word summary;      // of the extents, in the flags above
  Word hostVersion;  // changes when the host mirror is freed or moves, so that threads drop their buffer over it
  std::atomic<double> byteLength;
  Word offer;                    // the number of the `transfer()` handle that has not been attached yet, or 0
  Word copyLocks[kDeviceCount];  // a thread holds one while it queues copies to that device

  // Call this after a change that was made without the header lock, so that a grant which is under way starts over.
  void bumpEpoch() {
    if (epoch++ == -1) ++era;
  }
};

static_assert(1 << kDeviceCount <= Header::kWrapped);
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
