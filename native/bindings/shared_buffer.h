// SharedArrayBuffers over native memory, and the only code that reaches past Node-API into V8.
#pragma once

#include <napi.h>

#include "common/pages.h"

namespace uvec {

using BufferDeleter = void (*)(void* data, void* hint);

// `deleter` runs once, even if this throws: on any thread, perhaps during a garbage collection.
Napi::Value newSharedBuffer(Napi::Env env, void* data, size_t bytes, BufferDeleter deleter, void* hint);
// A buffer over all of `pages`, which keeps them mapped.
Napi::Value sharedBufferOver(Napi::Env env, const std::shared_ptr<Pages>& pages);

// Throws if this version of Node cannot do the above.
void testSharedBuffers(Napi::Env env);

// A full collection on this thread, where V8 offers one.
void collectGarbage();

}  // namespace uvec
