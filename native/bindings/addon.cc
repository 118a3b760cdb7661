// The addon's one export, which makes a session and returns the functions bound to it.
#include "bindings/bind.h"
#include "bindings/shared_buffer.h"
#include "device/built_in_ptx.h"
#include "platform/library.h"
#include "platform/memory_file.h"

namespace uvec {
namespace {

using SessionOwner = std::unique_ptr<Session>;

// Finalizers come too late in a thread that is ending, so there a cleanup hook ends the session.
Napi::Value holdUntilCollected(Napi::Env env, SessionOwner session) {
  static constexpr auto end = +[](void* owner) { static_cast<SessionOwner*>(owner)->reset(); };
  auto owner = std::make_unique<SessionOwner>(std::move(session));
  const auto holder =
      Napi::External<SessionOwner>::New(env, owner.get(), [](Napi::Env ending, SessionOwner* collected) {
        const std::unique_ptr<SessionOwner> owned(collected);
        if (*owned) napi_remove_env_cleanup_hook(ending, end, collected);
      });
  if (napi_add_env_cleanup_hook(env, end, owner.release()) != napi_ok) throw Napi::Error::New(env);
  return holder;
}

// join(threadId, makeError, onEnded, kernelFolder)
Napi::Value join(const Napi::CallbackInfo& info) {
  Napi::Env env = info.Env();
  const auto makeError = info[1].As<Napi::Function>();
  try {
    testSharedBuffers(env);
    setKernelFolder(info[3].ToString());
    auto owned =
        std::make_unique<Session>(env, info[0].ToNumber().Int32Value(), makeError, info[2].As<Napi::Function>());
    Session& session = *owned;
    Napi::Array anchor = Napi::Array::New(env);
    anchor[0u] = holdUntilCollected(env, std::move(owned));
    anchor[1u] = makeError;
    anchor[2u] = info[2];

    Exports exports(session, anchor);
    exports.group("session")["controlBlock"] = sharedBufferOver(env, control::get().pages);
    exports.group("session")["threadLimit"] = control::get().threadLimit;
    exports.group("session")["threadIndex"] = session.membership.index();
    exports.group("session")["canShareMemory"] = kCanShareMemory;
    exportCommands(exports);
    exportDevices(exports);
    exportEmulator(exports);
    exportInfo(exports);
    exportIpc(exports);
    exportFiles(exports);
    exportKernels(exports);
    exportLeases(exports);
    exportStreams(exports);
    exportMemory(exports);
    exportStorage(exports);

    exportTracing(exports, info[0].ToNumber().Int32Value());
    exportVectors(exports);
    exportOperations(exports);

    return exports.object;
  } catch (const Error& error) {
    throw makeJavaScriptError(makeError, error);
  } catch (const std::bad_alloc&) {
    throw makeJavaScriptError(makeError, {"OUT_OF_MEMORY", "the system refused host memory."});
  }
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  keepAddonLoaded();
  exports["join"] = Napi::Function::New<join>(env, "join");
  return exports;
}

}  // namespace

NODE_API_MODULE(uvec, initialize)

}  // namespace uvec
