// A CUDA graph of kernels that run one after another.
#pragma once

#include "device/kernel.h"

namespace uvec {

// The GPU's context must be current for every call.
class CudaGraph : Immovable {
 public:
  explicit CudaGraph(Gpu& owner);
  ~CudaGraph();

  // The driver copies the parameters.
  void add(cu::Function function, const LaunchShape& shape, void** parameters);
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
