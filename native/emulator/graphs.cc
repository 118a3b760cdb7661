// Emulated graphs: lists of built-in kernels, which run in the order in which they were added.
#include <vector>

#include "emulator/state.h"
#include "kernels/host_kernel.h"

namespace uvec::emulator {
namespace {

struct Node {
  explicit Node(const cu::KernelNodeParams& given) : kernel(reinterpret_cast<const HostKernel*>(given.function)) {
    const auto* bytes = static_cast<const std::byte*>(given.parameters[0]);
    params.assign(bytes, bytes + kernel->paramBytes);
  }

  const HostKernel* kernel;
  std::vector<std::byte> params;
};

// Both a graph and its executable form. A node's handle is its index plus one.
using Nodes = std::vector<Node>;

Nodes& nodesOf(void* handle) { return *static_cast<Nodes*>(handle); }

cu::Result launchGraph(cu::GraphExec executable, cu::Stream handle) {
  Stream& stream = from(handle);
  if (const cu::Result error = checkCurrent(&stream.context)) return error;
  if (takeFault(stream.context.ordinal, Fault::Launch)) return cu::kOperatingSystem;
  const Nodes& nodes = nodesOf(executable);
  stream.queue(settings(stream.context.ordinal).kernelDelayMs * nodes.size(), [nodes] {
    for (const Node& node : nodes) node.kernel->run(node.params.data());
  });
  return cu::kSuccess;
}

cu::Result destroy(void* handle) {
  delete static_cast<Nodes*>(handle);
  return cu::kSuccess;
}

}  // namespace

void addGraphFunctions(cu::Driver& table) {
  table.GraphCreate = [](cu::Graph* graph, unsigned) { return answer(graph, reinterpret_cast<cu::Graph>(new Nodes)); };
  table.GraphAddKernelNode = [](cu::GraphNode* node, cu::Graph graph, const cu::GraphNode*, size_t,
                                const cu::KernelNodeParams* params) {
    nodesOf(graph).emplace_back(*params);
    return answer(node, toPointer<CUgraphNode_st>(nodesOf(graph).size()));
  };
  table.GraphInstantiateWithFlags = [](cu::GraphExec* executable, cu::Graph graph, unsigned long long) {
    if (const cu::Result error = checkCurrent()) return error;
    if (takeFault(currentContext()->ordinal, Fault::Alloc)) return cu::kOutOfMemory;
    return answer(executable, reinterpret_cast<cu::GraphExec>(new Nodes(nodesOf(graph))));
  };
  table.GraphExecKernelNodeSetParams = [](cu::GraphExec executable, cu::GraphNode node,
                                          const cu::KernelNodeParams* params) {
    return answer(&nodesOf(executable).at(toAddress(node) - 1), Node(*params));
  };
  table.GraphDestroy = [](cu::Graph graph) { return destroy(graph); };
  table.GraphExecDestroy = [](cu::GraphExec executable) { return destroy(executable); };
  table.GraphLaunch = launchGraph;
}

}  // namespace uvec::emulator
