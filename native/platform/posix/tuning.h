// What Linux does better than plain POSIX, where most of these do nothing.
#pragma once

#include "platform/pages.h"

namespace uvec {

void nameThisThread(const char* name);
// Says how a new mapping will be used.
void adviseMapping(std::byte* data, size_t bytes, Pages::Kind kind);
// Whether the system counts every address of a mapping against its memory.
bool refusesOvercommit();

}  // namespace uvec
