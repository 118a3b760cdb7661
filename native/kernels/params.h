// The arguments of the built-in kernels, shared by their CUDA form and their host implementations.
// Each kernel takes one struct.
#pragma once

// For code that the GPU and the host share.
#ifdef __CUDACC__
#define UVEC_SHARED __device__ inline
#else
#define UVEC_SHARED inline
#endif

namespace uvec {

using u8 = unsigned char;
using u32 = unsigned;
using u64 = unsigned long long;

// An operand of a kernel that TypeScript runs through `runBuiltin`. Its struct has one for each claim, in their order, and
// then its scalars. The address is 0 for an empty range.
struct OperandSpan {
  u64 address;
  u64 bytes;
};

// For elements whose size divides 16. Byte N of the target becomes byte N % 16 of `pattern`.
struct FillParams {
  OperandSpan target;
  u64 pattern[2];
};

// For any other element.
struct RepeatParams {
  OperandSpan target;
  OperandSpan element;
};

// Adds to the u64 at `result`: the number of words that differ, or with an empty `second`, their hash. A `maskPeriod`
// is the size of an element that has padding. Then a mask of its other bytes follows the result, and repeats for 8
// more.
struct DigestParams {
  OperandSpan result;
  OperandSpan first;
  OperandSpan second;
  u64 maskPeriod;
};

struct alignas(16) SparseCopyPiece {
  u64 offset;  // the same on both sides
  u64 bytes;
};

struct SparseCopyParams {
  u64 target;
  u64 source;
  u64 pieces;
  u64 count;
};

}  // namespace uvec
