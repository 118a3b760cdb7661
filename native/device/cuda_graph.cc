#include "device/cuda_graph.h"

#include "platform/error.h"

namespace uvec {
namespace {

cu::KernelNodeParams nodeParams(cu::Function function, const LaunchShape& shape, void** parameters) {
  const auto &grid = shape.grid, &block = shape.block;
  return {function, {grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, shape.sharedBytes, parameters, {}};
}

}  // namespace

CudaGraph::CudaGraph(Gpu& owner) : gpu(owner) { gpu.check(gpu.driver.GraphCreate(&graph_, 0), "creating a graph"); }

// The driver frees an executable that is running once it has ended. Errors mean that the GPU is lost.
CudaGraph::~CudaGraph() {
  makeCurrent(gpu.driver, gpu.context);
  if (executable_) gpu.driver.GraphExecDestroy(executable_);
  gpu.driver.GraphDestroy(graph_);
}

void CudaGraph::add(cu::Function function, const LaunchShape& shape, void** parameters,
                    std::span<const double> predecessors) {
  const cu::KernelNodeParams params = nodeParams(function, shape, parameters);
  std::vector<cu::GraphNode> earlier;
  for (const double index : predecessors) {
    if (!(index >= 0 && index < nodes_.size())) fail("ARGUMENT", "a launch waits for one that is not there.");
    earlier.push_back(nodes_[static_cast<size_t>(index)]);
  }
  cu::GraphNode node = nullptr;
  submitLaunch(gpu, function, shape, "building a graph",
               [&] { return gpu.driver.GraphAddKernelNode(&node, graph_, earlier.data(), earlier.size(), &params); });
  nodes_.push_back(node);
  if (!shape.cooperative) return;
  checkCooperative(gpu, function, shape);
  const cu::NodeAttribute on{1, {}};
  gpu.check(gpu.driver.GraphKernelNodeSetAttribute(node, cu::kNodeCooperative, &on), "building a graph");
}

void CudaGraph::instantiate() {
  gpu.check(gpu.driver.GraphInstantiateWithFlags(&executable_, graph_, 0), "building a graph");
}

void CudaGraph::update(size_t index, cu::Function function, const LaunchShape& shape, void** parameters) {
  const cu::KernelNodeParams params = nodeParams(function, shape, parameters);
  gpu.check(gpu.driver.GraphExecKernelNodeSetParams(executable_, nodes_.at(index), &params), "updating a graph");
}

void CudaGraph::launch(Stream& stream) { gpu.check(gpu.driver.GraphLaunch(executable_, stream.handle), "a launch"); }

}  // namespace uvec
