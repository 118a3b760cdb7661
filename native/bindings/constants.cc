// The addon's values of the constants that TypeScript repeats, under their TypeScript names.
// test/native/constants.test.ts compares the two, so neither side can change alone.
#include <cstddef>

#include "bindings/bind.h"
#include "kernels/ranges.h"
#include "operations/builtin.h"

namespace uvec {

void exportConstants(Exports& exports) {
  using namespace control;
  constexpr size_t kWord = sizeof(Word);
  const auto number = [](auto value) { return static_cast<size_t>(value); };
  const std::pair<const char*, size_t> constants[] = {
      {"MAX_THREADS", kMaxThreads},
      {"RECORDS_PER_THREAD", kRecordsPerThread},
      {"SCANNED_RECORDS", kScannedRecords},
      {"INDEX_SHARDS", kIndexShards},
      {"INDEXED_COUNTS", offsetof(Globals, indexedCounts) / kWord},
      {"RECORD_MASK", offsetof(Thread, recordMask) / kWord},
      {"MAX_VECTORS", kMaxVectors},
      {"THREADS", sizeof(Globals) / kWord},
      {"THREAD_WORDS", sizeof(Thread) / kWord},
      {"RECORD_WORDS", sizeof(Record) / kWord},
      {"HEADER_WORDS", sizeof(Header) / kWord},
      {"NEXT_TICKET", offsetof(Globals, nextTicket) / kWord},
      {"THREAD_COUNT", offsetof(Globals, threadCount) / kWord},
      {"LOSS_COUNT", offsetof(Globals, lossCount) / kWord},
      {"TOKEN", offsetof(Thread, token) / kWord},
      {"RECORD_COUNT", offsetof(Thread, recordCount) / kWord},
      {"BLOCKED_TICKET", offsetof(Thread, blockedTicket) / kWord},
      {"NODE_THREAD_ID", offsetof(Thread, nodeThreadId) / kWord},
      {"RECORD_STATE", offsetof(Record, state) / kWord},
      {"TICKET", offsetof(Record, ticket) / kWord},
      {"STREAM", offsetof(Record, stream) / kWord},
      {"STREAM_SHIFT", Record::kStreamShift},
      {"BEGIN", offsetof(Record, begin) / kWord},
      {"END", offsetof(Record, end) / kWord},
      {"EPOCH", offsetof(Header, epoch) / kWord},
      {"ERA", offsetof(Header, era) / kWord},
      {"STATE", offsetof(Header, state) / kWord},
      {"WAIT_WORD", offsetof(Header, waitWord) / kWord},
      {"INTERESTED", offsetof(Header, interested) / kWord},
      {"SUMMARY", offsetof(Header, summary) / kWord},
      {"HOST_VERSION", offsetof(Header, hostVersion) / kWord},
      {"BYTE_LENGTH", offsetof(Header, byteLength) / kWord},
      {"OFFER", offsetof(Header, offer) / kWord},
      {"COPY_LOCKS", offsetof(Header, copyLocks) / kWord},
      {"WRITES", Record::kWrite},
      {"GRANTED", Record::kGranted},
      {"DIRTY", Record::kDirty},
      {"SLOT_SHIFT", Record::kSlotShift},
      {"DISPOSED", Header::kDisposed},
      {"HAS_KEEP_ON_COPY", Header::kHasKeepOnCopy},
      {"HOST_MIRRORED", Header::kHostMirrored},
      {"UNIFORM", Header::kUniform},
      {"HOST_READABLE", Header::kHostReadable},
      {"HOST_WRITABLE", Header::kHostWritable},
      {"DONE", number(Status::Done)},

      {"STALE", number(Status::Stale)},
      {"READ", number(Mode::Read)},
      {"WRITE", number(Mode::Write)},
      {"OVERWRITE", number(Mode::Overwrite)},
      {"PATCH", number(Mode::Patch)},
      {"OPERAND_NUMBERS", kOperandNumbers},
      {"FULL_ARENA", Error::kFullArena},
      {"QUEUE", number(Schedule::Queue)},
      {"BACKGROUND", number(Schedule::Background)},
      {"INLINE", number(Schedule::Inline)},
      {"HOST", kHost},
      {"FIRST_EMULATED", kFirstEmulated},
      {"FIRST_CUDA", kFirstCuda},
      {"DEVICE_COUNT", kDeviceCount},
      {"BUFFER", kBuffer},
      {"UNFINISHED", kUnfinished},
      {"EXPOSED", kExposed},
      {"EXPORTABLE", kExportable},
      {"VERDICT_BYTES", sizeof(RangeVerdict)},
  };
  Napi::Object byName = Napi::Object::New(exports.object.Env());
  for (const auto& [name, value] : constants) byName[name] = value;
  exports.group("session")["constants"] = byName;
}

}  // namespace uvec
