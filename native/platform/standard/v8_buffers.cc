#include "platform/v8_calls.h"

namespace uvec::v8 {

const char* const kNodeThatWorks = "Node 24.16 or a later 24, or Node 26 or later";

bool canMakeBuffers() { return false; }
std::shared_ptr<void> newStore(void*, size_t, void (*)(void*, size_t, void*), void*) { return nullptr; }
void* newBuffer(std::shared_ptr<void>) { return nullptr; }

}  // namespace uvec::v8
