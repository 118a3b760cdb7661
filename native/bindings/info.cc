// Bindings for `uvec info`. Unlike other bindings, these may take long.
#include <limits>

#include "bindings/bind.h"
#include "driver/libcuda.h"
#include "driver/nvrtc.h"

namespace uvec {
namespace {

Napi::Value describeDriver(Session& session) {
  Napi::Object driver = Napi::Object::New(session.env);
  driver["version"] = libcuda().version;
  driver["problem"] = libcuda().problem;
  return driver;
}

// For a GPU that is newer than itself, NVRTC gives PTX.
Napi::Value compileToPtx(Session& session, std::string source, std::string name) {
  return Napi::String::New(
      session.env,
      compileKernel({source, name}, {std::numeric_limits<int>::max(), libcuda().version / 1000}).image.c_str());
}

}  // namespace

void exportInfo(Exports& exports) {
  exports.add<describeDriver>("devices", "describeDriver");
  exports.add<compileToPtx>("kernels", "compileToPtx");
}

}  // namespace uvec
