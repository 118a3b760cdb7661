// Node is built with Microsoft's C++ library and conventions, and the addon is not. In those, a class is returned
// through a hidden first argument, and a shared_ptr is passed by its address and destroyed by the function that gets
// it.
#include <windows.h>

#include "platform/library.h"
#include "platform/v8_calls.h"

namespace uvec::v8 {
namespace {

const auto currentIsolate = findFunction<void* (*)()>("?GetCurrent@Isolate@v8@@SAPEAV12@XZ");
const auto lowMemory = findFunction<void (*)(void*)>("?LowMemoryNotification@Isolate@v8@@QEAAXXZ");
const auto destroyBackingStore = findFunction<void (*)(void*)>("??1BackingStore@v8@@QEAA@XZ");
const auto newBackingStore = findFunction<void (*)(void** result, void*, size_t, void (*)(void*, size_t, void*),
                                                   void*)>(
    "?NewBackingStore@SharedArrayBuffer@v8@@SA?AV?$unique_ptr@VBackingStore@v8@@U?$default_delete@VBackingStore@v8@@@"
    "std@@@std@@PEAX_KP6AX010@Z0@Z");

// The counts of Microsoft's shared_ptr, which keep one of ours. V8 calls the first two entries of their virtual table.
struct Counts {
  struct Table {
    void (*onLastUse)(Counts*);
    void (*onLastWeakUse)(Counts*);
  };

  const Table* table;
  uint32_t uses, weakUses;
  std::shared_ptr<void> store;
};

constexpr Counts::Table kTable{[](Counts* counts) { counts->store = nullptr; }, [](Counts* counts) { delete counts; }};

struct MicrosoftSharedPtr {
  void* store;
  Counts* counts;
};

const auto newSharedArrayBuffer = findFunction<void (*)(void** result, void* isolate, MicrosoftSharedPtr*)>(
    "?New@SharedArrayBuffer@v8@@SA?AV?$Local@VSharedArrayBuffer@v8@@@2@PEAVIsolate@2@V?$shared_ptr@VBackingStore@v8@@@"
    "std@@@Z");

}  // namespace

const char* const kNodeThatWorks = "an official build of Node 20 or later";

bool canMakeBuffers() { return currentIsolate && newBackingStore && newSharedArrayBuffer && destroyBackingStore; }

std::shared_ptr<void> newStore(void* data, size_t bytes, void (*deleter)(void*, size_t, void*), void* hint) {
  void* store = nullptr;
  newBackingStore(&store, data, bytes, deleter, hint);
  return {store, [](void* dying) {
            destroyBackingStore(dying);
            HeapFree(GetProcessHeap(), 0, dying);  // where Node's `new` has put it
          }};
}

void* newBuffer(std::shared_ptr<void> store) {
  MicrosoftSharedPtr argument{store.get(), new Counts{&kTable, 1, 1, std::move(store)}};
  void* buffer = nullptr;
  newSharedArrayBuffer(&buffer, currentIsolate(), &argument);
  return buffer;
}

void collectGarbage() {
  if (currentIsolate && lowMemory) lowMemory(currentIsolate());
}

}  // namespace uvec::v8
