// Bindings for submitting commands.
#include "operations/submit.h"

#include "bindings/bind.h"
#include "kernels/host_kernel.h"
#include "lease/retaken_leases.h"

namespace uvec {
namespace {

size_t findBuiltin(Session&, std::string name) {
  const HostKernel* kernel = HostKernel::find(name);
  if (!kernel) fail("ARGUMENT", "the built-in kernel ", name, " has no host implementation.");
  return kernel->id;
}

// `function` catches what is thrown, and tells whether all went well. So the call itself fails only if the thread is
// being terminated, or its stack is full.
CallEnding callFunction(Session& session, napi_value function, size_t index) {
  DriverScope::restore();  // users' code finds the driver as it left it
  const Napi::HandleScope scope(session.env);
  napi_value argument = toJavaScript(session, index), result = nullptr;
  bool hasReturned = false;
  if (napi_call_function(session.env, argument, function, 1, &argument, &result) != napi_ok ||
      napi_get_value_bool(session.env, result, &hasReturned) != napi_ok) {
    return CallEnding::CutShort;
  }
  return hasReturned ? CallEnding::Returned : CallEnding::Threw;
}

Status submitPacket(Session& session, Numbers numbers, Napi::Value function) {
  Packet packet(numbers);
  const int device = toDevice(packet.head.device);
  std::shared_ptr<BuiltGraph> built;  // a function may dispose the graph that it is part of
  if (packet.head.graph != 0) {
    auto& kept = session.graphs[toSize(packet.head.graph)];
    built = kept = kept ? kept : std::make_shared<BuiltGraph>();
  }
  CallBack callBack;
  CallEnding ending = CallEnding::Returned;
  if (packet.has(kCallsBack)) callBack = [&](size_t index) { return ending = callFunction(session, function, index); };
  const Status status =
      submit(session, device, packet, toOperands(packet.operands, toSize(packet.head.operands), device), built.get(),
             session.repeatedLaunches, callBack);
  if (status != Status::Done) return status;
  numbers[offsetof(PacketHead, times) / sizeof(double)] = packet.head.times;
  for (const auto& [id, bytes] : packet.lengths) {
    const VectorPtr vector = findVector(toSize(id));
    if (!vector) continue;
    const VectorLock lock = vector->lock();
    if (vector->length() != toSize(bytes)) vector->setLength(toSize(bytes));
  }
  // JavaScript runs on for a little after `terminate()`. If it took this for success, it could end a lease in the
  // normal way, and nothing would poison what the function was to write by address.
  if (ending == CallEnding::CutShort && !session.env.IsExceptionPending())
    fail("DRIVER", "a kernel's function could not be called, since its thread is being terminated.");
  return status;
}

Status submitAgain(Session& session, Numbers numbers, Napi::Value function) {
  constexpr size_t kCountAt = offsetof(PacketHead, operands) / sizeof(double);
  const size_t count = numbers.size() > kCountAt ? toSize(numbers[kCountAt]) : 0;
  const size_t tail = 1 + count * sizeof(control::CachedLease) / sizeof(double);
  if (tail > numbers.size()) fail("ARGUMENT", "the addon expected cached leases.");
  const control::RetakenLeases leases(numbers.last(tail));
  return leases.hasAll() ? submitPacket(session, numbers, function) : Status::Stale;
}

void forgetGraph(Session& session, size_t number) { session.graphs.erase(number); }

}  // namespace

void exportCommands(Exports& exports) {
  exports.add<findBuiltin>("commands", "findBuiltin");
  exports.add<submitPacket>("commands", "submit");
  exports.add<submitAgain>("commands", "submitAgain");
  exports.add<forgetGraph>("commands", "forgetGraph");
}

}  // namespace uvec
