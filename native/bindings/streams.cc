// Bindings for the streams that a program makes. Each is named by a number of its thread's.
#include "bindings/bind.h"

namespace uvec {
namespace {

// Returns the new stream's number, or a Busy status.
Napi::Value createStream(Session& session, DeviceNumber device, bool isUrgent) {
  Gpu* gpu = device == kHost ? nullptr : session.use(device);
  if (device != kHost && !gpu) return toJavaScript(session, Status::Busy);
  return toJavaScript(session, session.addStream(gpu, isUrgent ? Stream::Priority::High : Stream::Priority::Normal));
}

void removeStream(Session& session, size_t number) { session.removeStream(number); }
void selectStream(Session& session, size_t number) { session.selectStream(number); }

}  // namespace

void exportStreams(Exports& exports) {
  exports.add<createStream>("streams", "create");
  exports.add<removeStream>("streams", "remove");
  exports.add<selectStream>("streams", "select");
}

}  // namespace uvec
