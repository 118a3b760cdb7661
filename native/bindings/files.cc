// Bindings for transfers between files and vectors. src/native/surface.ts describes them.
#include "bindings/bind.h"
#include "platform/crc.h"

namespace uvec {
namespace {

Status startTransfer(Session& session, size_t key, DeviceNumber device, Numbers operand, size_t descriptor,
                     size_t position, size_t swapBytes, bool wantsCrc) {
  Status status;
  auto transfer = FileTransfer::start(session, toOperands(operand, 1, device).at(0), static_cast<int>(descriptor),
                                      {position, swapBytes, wantsCrc}, status);
  if (transfer) session.fileTransfers[key] = std::move(transfer);
  return status;
}

Status finishTransfer(Session& session, size_t key, double copyLimitMs, Numbers results) {
  const auto found = session.fileTransfers.find(key);
  if (found == session.fileTransfers.end()) fail("ARGUMENT", "the transfer has ended.");
  const auto result = found->second->finish(session, copyLimitMs);
  if (result) setResults(results, {result->crc, static_cast<size_t>(result->systemError)});
  return result ? Status::Done : Status::Busy;
}

void forgetTransfer(Session& session, size_t key) { session.fileTransfers.erase(key); }

size_t crcOf(Session&, size_t before, Bytes bytes) { return extendCrc(before, bytes); }

size_t crcOfBoth(Session&, size_t first, size_t second, size_t secondBytes) {
  return joinCrcs(first, second, secondBytes);
}

}  // namespace

void exportFiles(Exports& exports) {
  exports.add<startTransfer>("files", "start");
  exports.add<finishTransfer>("files", "finish");
  exports.add<forgetTransfer>("files", "forget");
  exports.add<crcOf>("files", "extendCrc");
  exports.add<crcOfBoth>("files", "joinCrcs");
}

}  // namespace uvec
