#include "bindings/shared_buffer.h"

#include "platform/error.h"
#include "platform/library.h"

namespace uvec {
namespace {

using Deleter = void (*)(void* data, void* hint);

// Node-API has this function from Node 24.16.
const auto createExternal = findFunction<napi_status (*)(napi_env, void*, size_t, Deleter, void*, napi_value*)>(
    "node_api_create_external_sharedarraybuffer");

// Older versions need V8's own functions. A Local is a pointer, and the same as a napi_value.
namespace v8 {

// Stands for unique_ptr<BackingStore>: a type with a destructor is returned through a hidden pointer.
struct UniqueStore {
  void* store;
  ~UniqueStore() {}
};

const auto currentIsolate = findFunction<void* (*)()>("_ZN2v87Isolate10GetCurrentEv");
const auto newBackingStore = findFunction<UniqueStore (*)(void*, size_t, void (*)(void*, size_t, void*), void*)>(
    "_ZN2v817SharedArrayBuffer15NewBackingStoreEPvmPFvS1_mS1_ES1_");
const auto newBuffer = findFunction<napi_value (*)(void*, std::shared_ptr<void>)>(
    "_ZN2v817SharedArrayBuffer3NewEPNS_7IsolateESt10shared_ptrINS_12BackingStoreEE");
const auto destroyBackingStore = findFunction<void (*)(void*)>("_ZN2v812BackingStoreD1Ev");
const auto lowMemory = findFunction<void (*)(void*)>("_ZN2v87Isolate21LowMemoryNotificationEv");

std::shared_ptr<void> newStore(void* data, size_t bytes, void (*deleter)(void*, size_t, void*), void* hint) {
  return {newBackingStore(data, bytes, deleter, hint).store, [](void* dying) {
            destroyBackingStore(dying);
            ::operator delete(dying);
          }};
}

}  // namespace v8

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

}  // namespace

Napi::Value newAnchorBuffer(Napi::Env env, void* anchor, AnchorEnd onEnd) {
  void* hint = reinterpret_cast<void*>(onEnd);
  if (createExternal) return newExternalBuffer(env, anchor, 1, releaseAnchor, hint);
  return {env, v8::newBuffer(v8::currentIsolate(), v8::newStore(anchor, 1, withLength<releaseAnchor>, hint))};
}

Napi::Value sharedBufferOver(Napi::Env env, const std::shared_ptr<Pages>& pages) {
  if (createExternal) return newExternalBuffer(env, pages->data(), pages->size(), releasePages, new auto(pages));
  // Two backing stores over the same memory abort Node 20 in Atomics.notify.
  Lock lock(pages->storeMutex);
  auto store = pages->store.lock();
  if (!store)
    pages->store = store = v8::newStore(pages->data(), pages->size(), withLength<releasePages>, new auto(pages));
  lock.unlock();
  return {env, v8::newBuffer(v8::currentIsolate(), std::move(store))};
}

void testSharedBuffers(Napi::Env env) {
  const napi_node_version* node = Napi::VersionManagement::GetNodeVersion(env);
  const bool throughV8 = node->major >= 20 && node->major <= 25 && v8::currentIsolate && v8::newBackingStore &&
                         v8::newBuffer && v8::destroyBackingStore;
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
         " cannot make a SharedArrayBuffer over native memory, which uvec needs. Run the program with Node 20 or "
         "later.");
  }
  fail("DRIVER", "this build of Node ", node->major, ".", node->minor,
       " cannot make a SharedArrayBuffer over native memory. Use an official build of Node 20 or later.");
}

void collectGarbage() {
  if (v8::currentIsolate && v8::lowMemory) v8::lowMemory(v8::currentIsolate());
}

}  // namespace uvec
