// The machine that runs compiled `each` kernels on the CPU. One instruction does its work for a batch of 64 calls, its
// lanes, in a loop that the C++ compiler turns into vector instructions. src/compiler/targets/cpu.ts writes the code.
//
// An instruction's name ends in a colon and a letter for each operand, with the result first:
//
//   s     a register of 8 bytes: a number that the lanes share, or a mask with a bit for each lane
//   w, d  a register with 4 or 8 bytes for each lane
//   m, M  a memory that it reads, or one that it may write
//   t     the instruction to go on at. Only `repeat` goes backwards
//   i     a number
//
// The files that hold the instructions are compiled for several processors, and include nothing with inline code.
#pragma once

#include <cstddef>
#include <cstdint>

namespace uvec::each {

constexpr size_t kMostLanes = 64;
constexpr size_t kMostOperands = 8;

struct Memory {
  std::byte* data;
  uint64_t bytes;
  bool isConstant;  // the kernel writes no memory that overlaps it
  // The addresses that this thread's batches have last gone through, one after the other.
  mutable uintptr_t streakBegin = 0, streakEnd = 0;
};

// Where each lane goes along a row of its own, the next elements of all rows are loaded at once, and kept here as
// columns. Rows whose distance is a power of two would otherwise push each other out of the cache.
struct alignas(64) Columns {
  static constexpr size_t kMostColumns = 16;

  std::byte elements[kMostColumns * kMostLanes * 8];
  const Memory* memory;  // null while it is empty
  int64_t first, stride;
  uint64_t count, lanes, elementBytes;
  int64_t expected;  // the index that would follow the last one asked for
};
constexpr size_t kColumnSets = 2;

// The registers follow it. The first three hold the number of the batch's first call, the number of lanes, and `width`.
struct alignas(64) Frame {
  const Memory* memories;
  Columns* columns;
  uint64_t active;   // the lanes that are at the instruction
  uint64_t staying;  // between `take` and `leave`: those that do not jump
  uint64_t width;    // unless it is 0, no batch has calls on both sides of a multiple of it
  bool hasGroups;    // all lanes of a batch make one call
  int roundsLeft;    // until a loop calls `goesOn`
  bool (*goesOn)(Frame&);
  void* context;  // for `goesOn`
};
constexpr size_t kReservedRegisterBytes = 24;

struct Instruction;
// Gives the next instruction, or null at the end.
using Handler = const Instruction* (*)(const Instruction*, Frame&);

struct Instruction {
  Handler run;
  // A register is its offset from the frame, and a target its distance from this instruction.
  int32_t operands[kMostOperands];
  int32_t detail;  // tells instructions with one handler apart
};

struct Catalogue {
  void (*add)(Catalogue&, const char* name, const char* type, const char* letters, Handler, int32_t detail);
  void* context;
};

struct InstructionSet {
  const char* name;
  size_t lanes;
  void (*list)(Catalogue&);
  // Runs code from `entry` for the calls from `begin` to `end`, a batch at a time. False if `goesOn` has stopped it.
  bool (*run)(const Instruction* entry, Frame&, uint64_t begin, uint64_t end);
};

// The last has one lane, for calls that must follow each other, or that are too few to fill a batch.
extern const InstructionSet kBaseline, kAvx2, kAvx512, kOneLane;

}  // namespace uvec::each
