#pragma once

#include "platform/files.h"

namespace uvec {

// Takes the result of a call that makes a descriptor. Throws LIMIT if that has failed.
Descriptor checkOpened(int number);

}  // namespace uvec
