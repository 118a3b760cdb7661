#include "bindings/shared_buffer.h"

#include "platform/error.h"
#include "platform/library.h"
#include "platform/v8_calls.h"

namespace uvec {
namespace {

using Deleter = void (*)(void* data, void* hint);

// Node-API has this function from Node 24.16. Older versions need V8's own.
const auto createExternal = findFunction<napi_status (*)(napi_env, void*, size_t, Deleter, void*, napi_value*)>(
    "node_api_create_external_sharedarraybuffer");

void releasePages(void*, void* pages) { delete static_cast<std::shared_ptr<Pages>*>(pages); }
void releaseAnchor(void* anchor, void* onEnd) { reinterpret_cast<AnchorEnd>(onEnd)(anchor); }

template <Deleter deleter>
void withLength(void* data, size_t, void* hint) {
  deleter(data, hint);
}

// `deleter` runs once, even if this throws.
Napi::Value newExternalBuffer(Napi::Env env, void* data, size_t bytes, Deleter deleter, void* hint) {
  napi_value buffer = nullptr;
  if (createExternal(env, data, bytes, deleter, hint, &buffer) != napi_ok) {
    deleter(data, hint);
    fail("DRIVER", "Node refused to make a SharedArrayBuffer.");
  }
  return {env, buffer};
}

Napi::Value newBufferOfV8(Napi::Env env, std::shared_ptr<void> store) {
  return {env, static_cast<napi_value>(v8::newBuffer(std::move(store)))};
}

}  // namespace

Napi::Value newAnchorBuffer(Napi::Env env, void* anchor, AnchorEnd onEnd) {
  void* hint = reinterpret_cast<void*>(onEnd);
  if (createExternal) return newExternalBuffer(env, anchor, 1, releaseAnchor, hint);
  return newBufferOfV8(env, v8::newStore(anchor, 1, withLength<releaseAnchor>, hint));
}

Napi::Value sharedBufferOver(Napi::Env env, const std::shared_ptr<Pages>& pages) {
  if (createExternal) return newExternalBuffer(env, pages->data(), pages->size(), releasePages, new auto(pages));
  // Two backing stores over the same memory abort Node 20 in Atomics.notify.
  Lock lock(pages->storeMutex);
  auto store = pages->store.lock();
  if (!store)
    pages->store = store = v8::newStore(pages->data(), pages->size(), withLength<releasePages>, new auto(pages));
  lock.unlock();
  return newBufferOfV8(env, std::move(store));
}

void testSharedBuffers(Napi::Env env) {
  const napi_node_version* node = Napi::VersionManagement::GetNodeVersion(env);
  const bool throughV8 = node->major >= 20 && node->major <= 25 && v8::canMakeBuffers();
  if (createExternal || throughV8) {
    const auto pages = std::make_shared<Pages>(16);
    const auto view = env.Global().Get("Uint8Array").As<Napi::Function>().New({sharedBufferOver(env, pages)});
    const auto bytes = view.As<Napi::Uint8Array>();
    if (bytes.ElementLength() == 16 && toAddress(bytes.Data()) == toAddress(pages->data())) return;
  }
  // Other runtimes give the version of Node that they imitate.
  const auto versions = env.Global().Get("process").ToObject().Get("versions").ToObject();
  for (const auto& [key, name] : {std::pair{"bun", "Bun"}, {"deno", "Deno"}}) {
    if (!versions.Has(key)) continue;
    fail("DRIVER", name, " ", versions.Get(key).ToString().Utf8Value(),
         " cannot make a SharedArrayBuffer over native memory, which uvec needs. Run the program with ",
         v8::kNodeThatWorks, ".");
  }
  fail("DRIVER", "this build of Node ", node->major, ".", node->minor,
       " cannot make a SharedArrayBuffer over native memory. Use ", v8::kNodeThatWorks, ".");
}

}  // namespace uvec
