// How a thread's private copy of a vector begins, and how it is joined into the vector.
#pragma once

#include <string_view>

#include "kernels/each/bytecode.h"

namespace uvec::each {

struct Reduction {
  size_t elementBytes = 1, collectedBytes = 1;  // of an element of the vector, and of one of the copy
  void (*clear)(const Memory& copy) = nullptr;
  // It leaves alone the elements that have had no update, which may be other members of records.
  void (*join)(const Memory& copy, std::byte* vector) = nullptr;
};

// The name has the operation, the vector's type and that of the copy, as in "add.float32.f64". Throws ARGUMENT.
Reduction reductionNamed(std::string_view name);

}  // namespace uvec::each
