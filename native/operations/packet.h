// A command as it reaches the addon: its operands and its launches, in one array of numbers, since Node is slow to open
// an array. src/run/packet.ts writes it. It has a PacketHead, the operands, the new lengths, and the launches.
#pragma once

#include "device/kernel.h"
#include "platform/error.h"
#include "residency/work.h"

namespace uvec {

enum PacketFlag {
  kInBackground = 1,      // on the host, the work becomes a job instead of holding up the thread
  kRunsUsersCode = 2,     // see Work::runsUsersCode
  kCallsBack = 4,         // some launches are JavaScript functions
  kUnderUsersLeases = 8,  // it follows raw addresses, which only the leases of its thread protect
};

struct PacketHead {
  double device, flags, operands, lengths, launches;
  double verdictAfter;  // if not 0: so many launches give the last operand but one its contents, and no later one does
  double verdict;       // if not 0: 1 more than the index of an operand that stays on the host, where kernels write it
  double verdictByte;   // each byte of that begins as this
  double graph;         // if not 0: the number under which the thread keeps these launches as a CUDA graph
  double times;         // how often to make the launches at most. The addon answers with how often it has.
};

// A vector gets this length together with the launches, so that a thread cannot die between the two.
struct PacketLength {
  double vector, bytes;
};

// Its slots follow it, then its arguments, padded to whole numbers, and in a graph the indices of the launches that it
// waits for.
struct PacketLaunch {
  double kernel, grid[3], block[3], sharedBytes, isCooperative, slots, argumentBytes, predecessors;
};

// The address of these bytes goes at `offset` among the arguments. They count from where the operand begins, and may go
// on into later operands of the same vector. An empty range has the address 0.
struct PacketSlot {
  double operand, begin, end, offset, isOnlyRead;
};

struct Launch {
  size_t kernel;
  LaunchShape shape;
  std::span<const PacketSlot> slots;
  std::span<std::byte> arguments;
  std::span<const double> predecessors;
  cu::Function function = nullptr;
  const Kernel* onGpu = nullptr;                // a user's kernel or a generated one, on a real GPU
  const HostKernel* onHost = nullptr;           // any other
  std::shared_ptr<const HostKernel> program{};  // the same, if it is a compiled one

  // For prepared operands. Tells whether any address differs from the one that was there.
  bool placeAddresses(const std::vector<Operand>& operands) const;
};

// A view of the numbers. Where JavaScript runs before the launches end, it is a view of a copy.
class Packet {
 public:
  explicit Packet(std::span<double> numbers);

  bool has(PacketFlag flag) const { return flags_ & flag; }
  std::vector<Launch> launches() const;

  PacketHead head;
  std::span<double> operands;
  std::span<const PacketLength> lengths;

 private:
  size_t flags_;
  std::shared_ptr<std::vector<double>> copy_;
  std::span<double> launches_;
};

inline size_t toSize(double number) {
  if (!(number >= 0 && number <= 0x1p53)) fail("ARGUMENT", "the addon expected a size.");
  return static_cast<size_t>(static_cast<int64_t>(number));
}

}  // namespace uvec
