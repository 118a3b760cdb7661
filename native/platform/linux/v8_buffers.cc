// Node is built with libstdc++ here, as the addon is, so a shared_ptr can be passed as it is.
#include "platform/library.h"
#include "platform/posix/v8_isolate.h"
#include "platform/v8_calls.h"

namespace uvec::v8 {
namespace {

// Stands for unique_ptr<BackingStore>: a type with a destructor is returned through a hidden pointer.
struct UniqueStore {
  void* store;
  ~UniqueStore() {}
};

const auto newBackingStore = findFunction<UniqueStore (*)(void*, size_t, void (*)(void*, size_t, void*), void*)>(
    "_ZN2v817SharedArrayBuffer15NewBackingStoreEPvmPFvS1_mS1_ES1_");
const auto newSharedArrayBuffer = findFunction<void* (*)(void*, std::shared_ptr<void>)>(
    "_ZN2v817SharedArrayBuffer3NewEPNS_7IsolateESt10shared_ptrINS_12BackingStoreEE");
const auto destroyBackingStore = findFunction<void (*)(void*)>("_ZN2v812BackingStoreD1Ev");

}  // namespace

const char* const kNodeThatWorks = "an official build of Node 20 or later";

bool canMakeBuffers() { return currentIsolate() && newBackingStore && newSharedArrayBuffer && destroyBackingStore; }

std::shared_ptr<void> newStore(void* data, size_t bytes, void (*deleter)(void*, size_t, void*), void* hint) {
  return {newBackingStore(data, bytes, deleter, hint).store, [](void* dying) {
            destroyBackingStore(dying);
            ::operator delete(dying);
          }};
}

void* newBuffer(std::shared_ptr<void> store) { return newSharedArrayBuffer(currentIsolate(), std::move(store)); }

}  // namespace uvec::v8
