// SharedArrayBuffers over native memory.
#pragma once

#include <napi.h>

#include "platform/pages.h"

namespace uvec {

using AnchorEnd = void (*)(const void* anchor);

// A buffer over one byte. `onEnd` runs once, even if this throws: on any thread, perhaps during a garbage collection.
Napi::Value newAnchorBuffer(Napi::Env env, void* anchor, AnchorEnd onEnd);

// A buffer over all of `pages`, which keeps them mapped.
Napi::Value sharedBufferOver(Napi::Env env, const std::shared_ptr<Pages>& pages);

// Throws if this version of Node cannot do the above.
void testSharedBuffers(Napi::Env env);

}  // namespace uvec
