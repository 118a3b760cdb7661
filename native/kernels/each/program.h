// A compiled `each` kernel as a host kernel. Its bytecode comes from JavaScript, so it is verified before it runs.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/each/bytecode.h"
#include "kernels/each/reduction.h"
#include "kernels/host_kernel.h"

namespace uvec::each {

// A local array has its elements once for each lane, and a shared one once. A private memory is a thread's own copy of
// a vector, which begins with no updates in it and is joined into the vector when the thread has made its calls.
struct MemoryDeclaration {
  enum class Space { Global, Param, Local, Shared, Private, Constant };

  Space space;
  size_t place;                     // among the argument bytes: a vector's address and length, or the elements
  size_t elementBytes;              // for each element that a vector's length counts, which may be a record
  size_t length;                    // unless it is a vector
  Reduction reduction;              // for a private memory
  std::vector<std::byte> contents;  // of a constant memory
  bool isWritten = false;           // the verifier finds that
};

struct Bytecode {
  std::vector<std::string> names;
  // For each instruction: its index among the names, and its operands. The setup ends with the first `end`.
  std::vector<int32_t> code;
  std::vector<MemoryDeclaration> memories;
  size_t registerBytes;
  size_t argumentBytes;  // the last 8 are the number of calls
  bool isSequential;     // its calls are made one after the other
  bool staysOnOneCore;
  bool hasGroups;  // all lanes of a batch make one call
};

// Verified code for one instruction set.
struct Code {
  const InstructionSet* set = nullptr;
  std::vector<Instruction> instructions;
  size_t entry = 0;  // that of a batch. The setup begins at 0.
};

struct Program {
  Bytecode source;
  Code batched, single;
  bool hasLoop, hasCopies;
};

// Those that this processor can run, the best last.
std::span<const InstructionSet* const> instructionSets();

// Throws ARGUMENT unless no instruction can reach past its registers, or run for long without asking whether to stop.
std::shared_ptr<HostKernel> loadProgram(Bytecode bytecode, const InstructionSet& set);

// Makes all calls of a launch, on this thread and on helpers. Throws Stopped if this thread's supervisor says so.
void runProgram(const Program& program, const std::byte* arguments);

}  // namespace uvec::each
