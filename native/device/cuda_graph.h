// A CUDA graph of kernels that each wait for some earlier ones.
#pragma once

#include "device/kernel.h"

namespace uvec {

// The GPU's context must be current for every call.
class CudaGraph : Immovable {
 public:
  explicit CudaGraph(Gpu& owner);
  ~CudaGraph();

  // The driver copies the parameters. `predecessors` are the indices of earlier kernels.
  void add(cu::Function function, const LaunchShape& shape, void** parameters, std::span<const double> predecessors);
  // After the last `add`.
  void instantiate();
  // Gives a kernel other parameters in the launches to come.
  void update(size_t index, cu::Function function, const LaunchShape& shape, void** parameters);
  void launch(Stream& stream);

  Gpu& gpu;

 private:
  cu::Graph graph_ = nullptr;
  cu::GraphExec executable_ = nullptr;
  std::vector<cu::GraphNode> nodes_;
};

}  // namespace uvec
