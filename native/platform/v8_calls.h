// The only code that reaches past Node-API into V8. The names of V8's functions, and how they are called, depend on the
// system's compiler.
#pragma once

#include <cstddef>
#include <memory>

namespace uvec::v8 {

// Whether the next two work. They serve Node 20 to 25, where Node-API has no shared buffers over native memory yet.
bool canMakeBuffers();
// A v8::BackingStore. `deleter` runs when the last reference to it has gone, on any thread.
std::shared_ptr<void> newStore(void* data, size_t bytes, void (*deleter)(void* data, size_t bytes, void* hint),
                               void* hint);
// A SharedArrayBuffer, as a v8::Local, which is the same pointer as a napi_value.
void* newBuffer(std::shared_ptr<void> store);

// What to tell a user whose Node has neither way to make the buffers.
extern const char* const kNodeThatWorks;

// A full collection on this thread, where V8 offers one.
void collectGarbage();

}  // namespace uvec::v8
