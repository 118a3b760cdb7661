// The arguments of the built-in kernels, shared by their CUDA form and their host implementations.
// Each kernel takes one struct. `npm run generate` gives TypeScript the structs and the constants of such headers.
#pragma once

// For code that the GPU and the host share.
#ifdef __CUDACC__
#define UVEC_SHARED __device__ inline
#else
// No copy may be left that was compiled for a newer processor, which the linker could keep for all.
#define UVEC_SHARED [[gnu::always_inline]] inline
#endif

namespace uvec {

using u8 = unsigned char;
using u32 = unsigned;
using u64 = unsigned long long;

#ifdef __CUDACC__
// A thread's place in a one-dimensional grid, for loops that stride over any amount of work.
__device__ inline u64 gridIndex() { return u64{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline u64 gridSize() { return u64{gridDim.x} * blockDim.x; }
#endif

// The threads in a block, unless a kernel names another number.
constexpr u32 kBlockThreads = 256;

// In the place of these two, TypeScript names a part of a command's memory. An empty part has the address 0.
using PartAddress = u64;
struct OperandSpan {
  u64 address;
  u64 bytes;
};

// For elements whose size divides 16. Byte N of the target becomes byte N % 16 of `pattern`.
struct FillParams {
  OperandSpan target;
  u64 pattern[2];
};

// Sets the target to the first of these bytes.
constexpr u32 kMostStoredBytes = 496;
struct StoreParams {
  OperandSpan target;
  u8 bytes[kMostStoredBytes];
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

// Calls one of the JavaScript functions that were submitted with it, on the host or an emulated GPU.
struct CallParams {
  u64 index;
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
