// Bindings for transfers between files and vectors. src/native/surface.ts describes them.
#include "bindings/bind.h"
#include "platform/crc.h"

namespace uvec {
namespace {

void openFile(Session& session, size_t key, std::string path, size_t wholeBytes, size_t headBytes) {
  session.openFiles.try_emplace(key, std::move(path), wholeBytes, headBytes);
}

Napi::Value finishOpening(Session& session, size_t key, Numbers results) {
  const auto found = session.openFiles.find(key);
  if (found == session.openFiles.end()) fail("ARGUMENT", "the file has been closed.");
  FileOpening::Result* result = found->second.finish(session);
  if (!result) return toJavaScript(session, Status::Busy);
  const FileStatus& status = result->status;
  setResults(results, {size_t(result->systemError), status.kind, size_t(result->file.get() + 1), status.bytes,
                       status.id, status.writtenAtMicroseconds});
  const auto head = std::move(result->head);
  return Napi::Buffer<std::byte>::Copy(session.env, head.data(), head.size());
}

void closeFile(Session& session, size_t key) { session.openFiles.erase(key); }

Status startTransfer(Session& session, size_t key, DeviceNumber device, Numbers operand,
                     std::optional<double> descriptor, size_t position, size_t swapBytes, bool wantsCrc) {
  Status status;
  const int file = descriptor ? static_cast<int>(toSize(*descriptor)) : FileTransfer::kNoFile;
  auto transfer =
      FileTransfer::start(session, toOperands(operand, 1, device).at(0), file, {position, swapBytes, wantsCrc}, status);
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

void takeSaveTurn(Session& session, size_t key, std::string path) {
  session.saveTurns.try_emplace(key, std::move(path));
}

SaveTurn& saveTurnOf(Session& session, size_t key) {
  const auto found = session.saveTurns.find(key);
  if (found == session.saveTurns.end()) fail("ARGUMENT", "the save has ended.");
  return found->second;
}

Status awaitSaveTurn(Session& session, size_t key) { return saveTurnOf(session, key).await(session); }

Napi::Value renameInTurn(Session& session, size_t key, std::string from, std::string to) {
  const auto error = saveTurnOf(session, key).rename(session, from, to);
  return error ? toJavaScript(session, size_t(*error)) : toJavaScript(session, Status::Busy);
}

size_t inheritAccessList(Session&, std::string from, std::string to) {
  return copyAccessList(from, to) ? 0 : lastFileError();
}

void endSaveTurn(Session& session, size_t key) { session.saveTurns.erase(key); }

size_t crcOf(Session&, size_t before, Bytes bytes) { return extendCrc(before, bytes); }

size_t crcOfBoth(Session&, size_t first, size_t second, size_t secondBytes) {
  return joinCrcs(first, second, secondBytes);
}

}  // namespace

void exportFiles(Exports& exports) {
  exports.add<openFile>("files", "open");
  exports.add<finishOpening>("files", "opened");
  exports.add<closeFile>("files", "close");
  exports.add<startTransfer>("files", "start");
  exports.add<finishTransfer>("files", "finish");
  exports.add<forgetTransfer>("files", "forget");
  exports.add<takeSaveTurn>("files", "takeTurn");
  exports.add<awaitSaveTurn>("files", "awaitTurn");
  exports.add<renameInTurn>("files", "rename");
  exports.add<inheritAccessList>("files", "copyAccessList");
  exports.add<endSaveTurn>("files", "endTurn");
  exports.add<crcOf>("files", "extendCrc");
  exports.add<crcOfBoth>("files", "joinCrcs");
}

}  // namespace uvec
