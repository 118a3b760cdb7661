#include "platform/executor.h"
#include "platform/pages.h"

namespace uvec {

void movePages(std::byte* target, std::byte* source, size_t bytes) { moveBytes(target, source, bytes); }
void failNextPageMove() {}

}  // namespace uvec
