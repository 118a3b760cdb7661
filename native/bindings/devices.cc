// Bindings for devices, and for waiting on them.
#include <algorithm>

#include "bindings/bind.h"
#include "platform/executor.h"

namespace uvec {
namespace {

Napi::Value gpus(Session& session) {
  Napi::Array list = Napi::Array::New(session.env);
  for (const DeviceInfo& info : listGpus()) {
    Napi::Object entry = Napi::Object::New(session.env);
    entry["device"] = info.device;
    entry["name"] = info.name;
    entry["totalBytes"] = info.totalBytes;
    entry["uuid"] = info.uuid;
    entry["capability"] = info.capability;
    entry["multiprocessors"] = info.multiprocessors;
    entry["blockBytes"] = info.blockSharedBytes;
    list[list.Length()] = entry;
  }
  return list;
}

Status startDriver(Session& session) {
  static const auto* const job = new auto(Event::ofJob(Pool::SetUp, listGpus));
  return session.blockOn(*job) ? Status::Busy : Status::Done;
}

Status startDevice(Session& session, DeviceNumber device) {
  return device == kHost || session.use(device) ? Status::Done : Status::Busy;
}

// It polls for `pollMs`, and throws if the work has faulted meanwhile.
Status blockOnQueued(Session& session, DeviceNumber device, std::optional<double> pollMs) {
  const Status status = session.blockOnQueued(device);
  if (status == Status::Done) return startDevice(session, device);
  const bool hasStarted = device == kHost || Gpu::ifStarted(device);
  const bool hasEnded =
      pollMs && hasStarted && waitFor(session.blockers, std::chrono::microseconds(toSize(*pollMs * 1000)));
  return hasEnded ? startDevice(session, device) : status;
}

// Returns 0 for idle, 1 for ready and 2 for lost.
size_t deviceStatus(Session&, DeviceNumber device) {
  return isLost(device) ? 2 : device == kHost || Gpu::ifStarted(device) ? 1 : 0;
}

void listenForLosses(Session& session, size_t key) { session.lossListeners.try_emplace(key, session.messenger(key)); }

void stopListeningForLosses(Session& session, size_t key) { session.lossListeners.erase(key); }

// Returns null if the listener has heard of every loss.
Napi::Value nextLoss(Session& session, size_t key) {
  const auto listener = session.lossListeners.find(key);
  const auto loss = listener == session.lossListeners.end() ? std::nullopt : listener->second.next();
  if (!loss) return session.env.Null();
  Napi::Object entry = Napi::Object::New(session.env);
  entry["device"] = loss->device;
  entry["message"] = loss->message;
  return entry;
}

void restoreContext(Session& session, DeviceNumber device) { session.restoreContext(device); }

Napi::Value lendStream(Session& session, DeviceNumber device) {
  Gpu* gpu = device == kHost ? nullptr : Gpu::ifStarted(device);
  if (!gpu) fail("DEVICE_LOST", deviceName(device), " has been lost.");
  gpu->bind();
  return Napi::BigInt::New(session.env, toAddress(session.lendStream(*gpu).handle));
}

bool waitForBlockers(Session& session, double busy, double limitMs, double waitedMs) {
  const auto duration = [](double ms) { return std::chrono::microseconds(toSize(std::min(ms, 1e9) * 1000)); };
  return waitFor(session.blockersOf(busy), duration(limitMs), duration(waitedMs));
}

// If some of the blockers are set-up, drops the others, which the next attempt finds again.
bool narrowToSetUp(Session& session, double busy) {
  Events& blockers = session.blockersOf(busy);
  const auto isSetUp = [](const EventPtr& event) { return event->kind() == Event::Kind::SetUp; };
  if (std::ranges::none_of(blockers, isSetUp)) return false;
  std::erase_if(blockers, std::not_fn(isSetUp));
  return true;
}

void watchBlockers(Session& session, double busy, size_t key) { session.watchBlockers(busy, key); }
bool confirmWatch(Session& session, size_t key) { return session.confirmEnd(key); }
void unwatch(Session& session, size_t key) { session.unwatch(key); }
void keepLoopAlive(Session& session, bool alive) { session.keepLoopAlive(alive); }

// Reads a clock that all threads share, and that no test framework replaces.
Napi::Value now(Session& session) {
  return Napi::Number::New(session.env,
                           std::chrono::duration<double, std::milli>(Clock::now().time_since_epoch()).count());
}

void setCores(Session&, size_t count) { setUsableCores(count); }

size_t countBlockingWaits(Session&) { return blockingWaits(); }

}  // namespace

void exportDevices(Exports& exports) {
  exports.add<gpus>("devices", "gpus");
  exports.add<startDriver>("devices", "startDriver");
  exports.add<startDevice>("devices", "startDevice");
  exports.add<blockOnQueued>("devices", "blockOnQueued");
  exports.add<deviceStatus>("devices", "deviceStatus");
  exports.add<listenForLosses>("devices", "listenForLosses");
  exports.add<stopListeningForLosses>("devices", "stopListeningForLosses");
  exports.add<nextLoss>("devices", "nextLoss");
  exports.add<lendStream>("devices", "lendStream");
  exports.add<restoreContext>("devices", "restoreContext");
  exports.add<waitForBlockers>("waits", "waitForBlockers");
  exports.add<narrowToSetUp>("waits", "narrowToSetUp");
  exports.add<watchBlockers>("waits", "watchBlockers");
  exports.add<confirmWatch>("waits", "confirmEnd");
  exports.add<unwatch>("waits", "unwatch");
  exports.add<keepLoopAlive>("session", "keepLoopAlive");
  exports.add<setCores>("session", "setCores");
  exports.add<now>("session", "now");
  exports.add<countBlockingWaits>("session", "blockingWaits");
}

}  // namespace uvec
