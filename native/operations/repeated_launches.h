// Launches that a thread makes again and again with the same arguments, as a loop over the same vectors does. Those
// become a CUDA graph, which the driver queues in about the time of half a launch, however many kernels it has.
#pragma once

#include "device/cuda_graph.h"
#include "operations/packet.h"

namespace uvec {

class GeneratedKernel;

// What a thread keeps between the replays of one graph on a GPU.
struct BuiltGraph {
  std::vector<std::shared_ptr<GeneratedKernel>> generated;  // those among its nodes
  std::unique_ptr<CudaGraph> graph;
  std::vector<uint64_t> addresses;  // of the operands at the last replay
};

class RepeatedLaunches {
 public:
  // Counts them, once their addresses are in place. It gives null until they have come often enough, and then their
  // graph, which the caller is to build if it is empty.
  BuiltGraph* note(const Stream& stream, std::span<const Launch> launches);
  // After the last graph that `note` gave could not be built.
  void forgetLast();
  // So that no graph keeps a generated kernel loaded.
  void clear() { entries_.clear(); }

 private:
  struct Entry {
    std::string text;  // all that the driver is told
    size_t count = 0;
    BuiltGraph built;
  };

  std::vector<Entry> entries_;  // by a hash of their text
  std::string text_;
  Entry* last_ = nullptr;
};

}  // namespace uvec
