#include "operations/file_transfer.h"

#include <cstring>

#include "operations/staging.h"
#include "platform/crc.h"
#include "platform/error.h"

namespace uvec {
namespace {

template <class Word>
void swapEach(std::span<std::byte> bytes, Word (*swap)(Word)) {
  for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, &bytes[at], sizeof word);
    word = swap(word);
    std::memcpy(&bytes[at], &word, sizeof word);
  }
}

}  // namespace

std::unique_ptr<FileTransfer> FileTransfer::start(Caller& caller, Operand operand, int descriptor, Options options,
                                                  Status& status) {
  if (operand.range.empty()) fail("ARGUMENT", "a transfer needs at least one byte.");
  Work work(caller, {std::move(operand)});
  status = work.prepare(nullptr);
  if (status != Status::Done) return nullptr;
  const Operand& ready = work.operands[0];
  const bool reads = ready.mode == Mode::Overwrite;
  Gpu* gpu = ready.mirror.allocation->memory().gpu;
  auto transfer = std::make_unique<FileTransfer>();
  if (descriptor != kNoFile) transfer->state_->file = duplicate(descriptor);
  transfer->state_->options = options;
  work.noteStart();
  transfer->job_ = Event::ofJob(Pool::File, [state = transfer->state_, gpu, address = ready.address(),
                                             bytes = ready.bytes(), reads] { state->run(gpu, address, bytes, reads); });
  if (gpu) work.noteCopy(ready, reads ? kHost : gpu->device, reads ? gpu->device : kHost, transfer->job_);
  work.commit(transfer->job_);
  return transfer;
}

std::optional<FileTransfer::Result> FileTransfer::finish(Caller& caller, double copyLimitMs) {
  const std::chrono::duration<double, std::milli> copying = Clock::now() - state_->copyQueuedAt.load();
  if (copying.count() >= copyLimitMs) fail("TIMEOUT", "a copy was still running at the timeout. Allow more time.");
  if (caller.blockOn(job_)) return std::nullopt;
  if (job_->error() && state_->result.systemError == 0) std::rethrow_exception(job_->error());
  return state_->result;
}

void FileTransfer::State::run(Gpu* gpu, uint64_t address, size_t bytes, bool reads) {
  const size_t begin = options.position;
  const ChunkVisit visit = [&](std::span<std::byte> chunk) { reads ? read(chunk) : write(chunk); };
  for (size_t offset = 0; offset < bytes; offset += kStagingChunk) {
    if (isCancelled) fail("ARGUMENT", "the transfer was cancelled.");
    const size_t size = std::min(kStagingChunk, bytes - offset);
    if (!gpu) {
      visit({toPointer(address + offset), size});
    } else {
      (reads ? uploadChunk : downloadChunk)(*gpu, address + offset, size, visit, {.queuedAt = &copyQueuedAt});
    }
  }
  // The disk starts on this part now, instead of on all of them at the final sync.
  if (!reads && file) file.startWriteBack(begin, bytes);
}

size_t FileTransfer::State::checked(int64_t count) {
  if (count < 0) {
    result.systemError = lastFileError();
    fail("ARGUMENT", "the file system has refused a transfer.");
  }
  if (count == 0) fail("LENGTH", "the file was truncated while it was in use: it has no byte ", options.position, ".");
  options.position += count;
  return count;
}

void FileTransfer::State::read(std::span<std::byte> chunk) {
  for (auto rest = chunk; !rest.empty();) rest = rest.subspan(checked(file.readAt(rest, options.position)));
  if (options.wantsCrc) result.crc = extendCrc(result.crc, chunk);
  if (options.swapBytes == 2) swapEach<uint16_t>(chunk, [](uint16_t word) { return __builtin_bswap16(word); });
  if (options.swapBytes == 4) swapEach<uint32_t>(chunk, [](uint32_t word) { return __builtin_bswap32(word); });
  if (options.swapBytes == 8) swapEach<uint64_t>(chunk, [](uint64_t word) { return __builtin_bswap64(word); });
}

void FileTransfer::State::write(std::span<std::byte> chunk) {
  if (options.wantsCrc) result.crc = extendCrc(result.crc, chunk);
  while (file && !chunk.empty()) chunk = chunk.subspan(checked(file.writeAt(chunk, options.position)));
}

}  // namespace uvec
