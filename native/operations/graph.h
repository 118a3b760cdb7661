// A list of launches that is replayed as a whole: as one CUDA graph on a GPU, and as one call or job on the host.
// It names vectors by id, and looks their addresses up at each replay. src/graph is its other half.
#pragma once

#include "device/cuda_graph.h"
#include "operations/builtin.h"

namespace uvec {

class Graph : Immovable {
 public:
  explicit Graph(int device) : device_(device) {}

  void add(const Kernel& kernel, const LaunchShape& shape, std::span<const std::byte> arguments,
           const std::vector<Operand>& operands);
  // False while the caller is blocked.
  bool add(Caller& caller, const std::vector<BuiltinLaunch>& launches, const std::vector<Operand>& operands);

  // Queues at least one replay and up to `times`, and sets `times` to their number. The operands are all that the
  // launches touch, with the modes that the graph has as a whole.
  Status replay(Caller& caller, std::vector<Operand> operands, size_t& times, bool background);

  int device() const { return device_; }

 private:
  // A place among a node's parameters that holds an address in a vector.
  struct AddressSlot {
    size_t vectorId, begin, offset;
  };
  struct Node {
    const Kernel* usersKernel;
    const HostKernel* builtin;
    cu::Function function;
    LaunchShape shape;
    std::vector<std::byte> params;
    std::vector<AddressSlot> addresses{};

    void** pointTo(ParameterPointers& pointers);
  };

  // Writes the operands' addresses into the nodes, and gives the indices of those that have changed.
  std::vector<size_t> relocate(const std::vector<Operand>& operands);
  void updateCudaGraph(Gpu& gpu, const std::vector<Operand>& operands);
  Status replayOnHost(Caller& caller, Work& work, size_t& times, bool background);

  const int device_;
  std::vector<Node> nodes_;
  size_t builtinBytes_ = 0;
  std::vector<uint64_t> addresses_;  // of the operands at the last replay
  std::unique_ptr<CudaGraph> cudaGraph_;
};

}  // namespace uvec
