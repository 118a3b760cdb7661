// The installed versions of NVRTC, and the choice among them.
#pragma once

#include <string>
#include <vector>

#include "driver/nvrtc.h"
#include "platform/library.h"

namespace uvec {

struct ProgramState;
using Program = ProgramState*;

#define UVEC_NVRTC_FUNCTIONS(X)                                                                     \
  X(Version, int*, int*)                                                                            \
  X(GetNumSupportedArchs, int*)                                                                     \
  X(GetSupportedArchs, int*)                                                                        \
  X(CreateProgram, Program*, const char*, const char*, int, const char* const*, const char* const*) \
  X(DestroyProgram, Program*)                                                                       \
  X(AddNameExpression, Program, const char*)                                                        \
  X(CompileProgram, Program, int, const char* const*)                                               \
  X(GetLoweredName, Program, const char*, const char**)                                             \
  X(GetProgramLogSize, Program, size_t*)                                                            \
  X(GetProgramLog, Program, char*)                                                                  \
  X(GetCUBINSize, Program, size_t*)                                                                 \
  X(GetCUBIN, Program, char*)                                                                       \
  X(GetPTXSize, Program, size_t*)                                                                   \
  X(GetPTX, Program, char*)

struct Nvrtc {
#define X(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  UVEC_NVRTC_FUNCTIONS(X)
#undef X
  Library library, builtins;
  std::string file;
  int major = 0, minor = 0;
  std::vector<int> architectures;  // ascending
  std::vector<std::string> headerFolders;
};

// Returns the newest NVRTC that supports the GPU and the driver: NVRTC 13 has dropped Maxwell, Pascal and Volta.
// Throws COMPILE with all that was tried.
const Nvrtc& chooseNvrtc(CompileTarget target);

}  // namespace uvec
