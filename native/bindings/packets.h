// Launches as TypeScript packs them. Each is one array, since Node is slow to open an array.
#pragma once

#include "bindings/bind.h"
#include "operations/builtin.h"

namespace uvec {

// The numbers are the kernel's id, the count of operands and of argument bytes, the grid, the block, the shared bytes,
// whether it is cooperative, and the operands, whose last numbers are where their addresses go. The arguments follow.
struct KernelPacket {
  explicit KernelPacket(Numbers packet);

  const Kernel* kernel;
  LaunchShape shape;
  std::vector<Operand> operands;
  Bytes arguments;
};

// The numbers are the device, the Schedule, the count of operands, and the operands. Then, for each launch: the
// kernel's id, the bytes per thread, the blocks, the threads, the shared bytes, the size of the scalars, the count of
// parts, how many of them it may write, each part as its operand, begin and end, and the scalars, padded to whole
// numbers. Without parts, a launch takes each operand whole. An id of 0 ends it.
struct BuiltinPacket {
  explicit BuiltinPacket(Numbers packet);

  int device;
  Schedule schedule;
  std::vector<Operand> operands;
  std::vector<BuiltinLaunch> launches;
};

}  // namespace uvec
