// Bindings for sockets and loans. src/native/surface.ts describes them.
#include "bindings/bind.h"

namespace uvec {
namespace {

std::function<void()> callerOf(Session& session, size_t key) {
  return [&session, key] { session.callFromLoop(key); };
}

void listenAt(Session& session, size_t key, std::string path) {
  session.ipc().listeners.try_emplace(key, session.env, path, callerOf(session, key));
}

void pauseListening(Session& session, size_t key, bool isPaused) {
  session.ipc().listeners(key).poll.watch(!isPaused, false);
}

Napi::Value acceptFrom(Session& session, size_t listener, size_t key) {
  auto accepted = session.ipc().listeners(listener).socket.accept();
  const auto process = accepted ? accepted->peerOfSameUser() : std::nullopt;
  if (!process) return session.env.Null();
  session.ipc().connections.try_emplace(key, session.env, std::move(*accepted), callerOf(session, key));
  return Napi::Number::New(session.env, *process);
}

bool connectTo(Session& session, size_t key, std::string path) {
  auto made = Connection::to(path);
  if (!made) return false;
  session.ipc().connections.try_emplace(key, session.env, std::move(*made), callerOf(session, key));
  session.ipc().weights.try_emplace(key, session.env);
  return true;
}

Napi::Value sendBytes(Session& session, size_t key, Bytes bytes, size_t count, size_t loan) {
  auto& [socket, poll] = session.ipc().connections(key);
  const bool works = socket.send(bytes.first(std::min(count, bytes.size())),
                                 loan == 0 ? nullptr : session.ipc().loans(loan)->descriptor());
  poll.watch(true, works && socket.queuedBytes() > 0);
  return works ? toJavaScript(session, socket.queuedBytes()) : session.env.Null();
}

Napi::Value receiveBytes(Session& session, size_t key, Bytes buffer) {
  auto& [socket, poll] = session.ipc().connections(key);
  poll.watch(true, socket.flush() && socket.queuedBytes() > 0);
  const auto count = socket.receive(buffer);
  return count ? toJavaScript(session, *count) : session.env.Null();
}

void closeKey(Session& session, size_t key) {
  IpcState& ipc = session.ipc();
  ipc.listeners.erase(key);
  ipc.connections.erase(key);
  ipc.weights.erase(key);
  ipc.imports.erase(key);
  ipc.publications.erase(key);
}

void beginPublication(Session& session, size_t key, VectorPtr vector) {
  session.ipc().publications.try_emplace(key, vector);
}

Status lend(Session& session, size_t key, DeviceNumber device, Numbers operand, size_t server, std::string note,
            Numbers results) {
  Status status;
  auto loan = Loan::open(session, toOperands(operand, 1, device).at(0), server, std::move(note), status);
  if (!loan) return status;
  const ExportableMemory* memory = loan->memory();
  session.ipc().loans[key] = std::move(loan);
  setResults(results, {memory ? memory->id : 0, memory ? memory->bytes : 0});
  return status;
}

void watchMemory(Session& session, size_t loan, size_t key) {
  session.ipc().loans(loan)->watchMemory(session.messenger(key));
}

void markUnwritten(Session& session, size_t loan, size_t begin, size_t end) {
  session.ipc().loans(loan)->markUnwritten({begin, end});
}

bool endLoan(Session& session, size_t key, size_t ending) {
  session.ipc().loans(key)->ending = static_cast<Loan::Ending>(ending);
  const bool isKept = !session.ipc().loans(key)->hasLostWrites();
  session.ipc().loans.erase(key);
  return isKept;
}

Napi::Value loanNotes(Session& session, size_t server) {
  Napi::Array list = Napi::Array::New(session.env);
  for (const std::string& note : Loan::notesOf(server)) list[list.Length()] = note;
  return list;
}

size_t newServerNumber(Session&) {
  static std::atomic<size_t> last;
  return ++last;
}

void takeImport(Session& session, size_t key, size_t connection, size_t bytes) {
  session.ipc().imports.try_emplace(key, session.ipc().connections(connection).socket.takeDescriptor(), bytes);
}

bool mapImport(Session& session, size_t key, DeviceNumber device) {
  return session.ipc().imports(key).ensureMapped(session, device);
}

void trackWrites(Session&, VectorPtr vector) {
  const VectorLock lock = vector->lock();
  vector->extents.update({0, vector->length()}, [](Range, Extent& extent) { extent.written = Written::Nothing; });
  vector->tracksWrites = true;
  vector->publish();
}

Napi::Value unwrittenRanges(Session& session, VectorPtr vector, bool orPartly) {
  std::vector<double> bounds;
  VectorLock lock = vector->lock();
  vector->extents.forEach({0, vector->length()}, [&](Range part, Extent& extent) {
    if (extent.written > (orPartly ? Written::Some : Written::Nothing)) return;
    if (bounds.empty() || bounds.back() != part.begin) bounds.insert(bounds.end(), 2, part.begin);
    bounds.back() = part.end;
  });
  lock.unlock();
  auto array = Napi::Float64Array::New(session.env, bounds.size());
  std::ranges::copy(bounds, array.Data());
  return array;
}

}  // namespace

void exportIpc(Exports& exports) {
  exports.add<listenAt>("ipc", "listen");
  exports.add<pauseListening>("ipc", "pauseListening");
  exports.add<acceptFrom>("ipc", "accept");
  exports.add<connectTo>("ipc", "connect");
  exports.add<sendBytes>("ipc", "send");
  exports.add<receiveBytes>("ipc", "receive");
  exports.add<closeKey>("ipc", "close");
  exports.add<beginPublication>("ipc", "beginPublication");
  exports.add<lend>("ipc", "lend");
  exports.add<watchMemory>("ipc", "watchMemory");
  exports.add<markUnwritten>("ipc", "markUnwritten");
  exports.add<endLoan>("ipc", "endLoan");
  exports.add<loanNotes>("ipc", "loanNotes");
  exports.add<newServerNumber>("ipc", "newServerNumber");
  exports.add<takeImport>("ipc", "takeImport");
  exports.add<mapImport>("ipc", "mapImport");
  exports.add<trackWrites>("ipc", "trackWrites");
  exports.add<unwrittenRanges>("ipc", "unwrittenRanges");
}

}  // namespace uvec
