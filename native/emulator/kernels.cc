// Emulated modules, launches and graphs. The only kernels are those of the host, which run in the place of the CUDA
// code.
#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "emulator/state.h"
#include "kernels/host_kernel.h"

namespace uvec::emulator {
namespace {

struct Node {
  Node(cu::Function function, void** parameters) : kernel(reinterpret_cast<const HostKernel*>(function)) {
    const auto* bytes = static_cast<const std::byte*>(parameters[0]);
    params.assign(bytes, bytes + kernel->paramBytes);
  }

  const HostKernel* kernel;
  std::shared_ptr<const HostKernel> owner = kernel->weak_from_this().lock();
  std::vector<std::byte> params;
  size_t depth = 0;  // the longest chain of nodes that it waits for
};

// A launch, a graph or its executable form. A node's handle is its index plus one.
using Nodes = std::vector<Node>;

Nodes& nodesOf(void* handle) { return *static_cast<Nodes*>(handle); }

// A GPU may run independent nodes in any order. Here the later ones go first, so that a missing edge shows.
Nodes inRunningOrder(const Nodes& nodes) {
  Nodes ordered(nodes.rbegin(), nodes.rend());
  std::ranges::stable_sort(ordered, {}, &Node::depth);
  return ordered;
}

cu::Result launchNodes(Stream& stream, const Nodes& nodes, Fault fault) {
  const int ordinal = stream.context.ordinal;
  if (const cu::Result error = checkCurrent(&stream.context)) return error;
  if (takeFault(ordinal, fault)) return cu::kOperatingSystem;
  const auto runAll = [ordered = inRunningOrder(nodes)] {
    for (const Node& node : ordered) node.kernel->run(node.params.data());
  };
  if (std::ranges::any_of(nodes, [](const Node& node) { return node.kernel->kind == HostKernel::kOnCallingThread; })) {
    if (!stream.reached(stream.position())) stream.waitUntil(stream.position());
    runAll();
  } else {
    const double delayMs = fault == Fault::Copy ? settings(ordinal).copyDelayMs : settings(ordinal).kernelDelayMs;
    const auto supervisor = Supervisor::current ? Supervisor::current->weak_from_this().lock() : nullptr;
    stream.queue(delayMs * nodes.size(), [supervisor, runAll] { Supervisor::runQueued(supervisor.get(), runAll); });
  }
  return cu::kSuccess;
}

cu::Result launchKernel(cu::Function function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned, cu::Stream handle, void** parameters, void**) {
  const uint64_t threads = uint64_t{blockX} * blockY * blockZ;
  if (!gridX || !gridY || !gridZ || threads == 0 || threads > 1024 || !parameters) return cu::kInvalidValue;
  const Node node(function, parameters);
  // These are copies to the user, whose faults and delays these are.
  const bool isCopy = node.kernel->name == "uvec_sparse_copy" || node.kernel->name == "uvec_store";
  return launchNodes(from(handle), {node}, isCopy ? Fault::Copy : Fault::Launch);
}

cu::Result destroy(void* handle) {
  delete static_cast<Nodes*>(handle);
  return cu::kSuccess;
}

}  // namespace

void addKernelFunctions(cu::Driver& table) {
  // A link is the address of its one text.
  table.LinkCreate = [](unsigned, int*, void**, cu::Link* link) {
    return answer(link, reinterpret_cast<cu::Link>(new void*));
  };
  table.LinkAddData = [](cu::Link link, int, void* text, size_t, const char*, unsigned, int*, void**) {
    return answer(reinterpret_cast<void**>(link), text);
  };
  table.LinkComplete = [](cu::Link link, void** image, size_t*) {
    return answer(image, *reinterpret_cast<void**>(link));
  };
  table.LinkDestroy = [](cu::Link link) {
    delete reinterpret_cast<void**>(link);
    return cu::kSuccess;
  };
  table.ModuleLoadDataEx = [](cu::Module* module, const void* image, unsigned, int*, void**) {
    if (const cu::Result error = checkCurrent()) return error;
    return answer(module, static_cast<cu::Module>(const_cast<void*>(image)));
  };
  table.ModuleGetFunction = [](cu::Function* function, cu::Module module, const char* name) {
    const HostKernel* kernel = HostKernel::find(name);
    if (!kernel || (module && !std::strstr(reinterpret_cast<const char*>(module), name))) return cu::kNotFound;
    return answer(function, reinterpret_cast<cu::Function>(const_cast<HostKernel*>(kernel)));
  };
  table.FuncGetAttribute = [](int* value, int attribute, cu::Function) {
    return attribute == cu::kFunctionMaxThreads ? answer(value, 1024) : cu::kInvalidValue;
  };
  table.FuncSetAttribute = [](cu::Function, int, int) { return checkCurrent(); };
  table.LaunchKernel = launchKernel;
  table.GraphCreate = [](cu::Graph* graph, unsigned) { return answer(graph, reinterpret_cast<cu::Graph>(new Nodes)); };
  table.GraphAddKernelNode = [](cu::GraphNode* node, cu::Graph graph, const cu::GraphNode* earlier, size_t count,
                                const cu::KernelNodeParams* params) {
    Node& added = nodesOf(graph).emplace_back(params->function, params->parameters);
    for (const cu::GraphNode each : std::span(earlier, count))
      added.depth = std::max(added.depth, nodesOf(graph).at(toAddress(each) - 1).depth + 1);
    return answer(node, toPointer<CUgraphNode_st>(nodesOf(graph).size()));
  };
  table.GraphInstantiateWithFlags = [](cu::GraphExec* executable, cu::Graph graph, unsigned long long) {
    if (const cu::Result error = checkCurrent()) return error;
    if (takeFault(currentContext()->ordinal, Fault::Alloc)) return cu::kOutOfMemory;
    return answer(executable, reinterpret_cast<cu::GraphExec>(new Nodes(nodesOf(graph))));
  };
  table.GraphExecKernelNodeSetParams = [](cu::GraphExec executable, cu::GraphNode node,
                                          const cu::KernelNodeParams* params) {
    Node &old = nodesOf(executable).at(toAddress(node) - 1), changed(params->function, params->parameters);
    changed.depth = old.depth;
    return answer(&old, changed);
  };
  table.GraphDestroy = [](cu::Graph graph) { return destroy(graph); };
  table.GraphExecDestroy = [](cu::GraphExec executable) { return destroy(executable); };
  table.GraphLaunch = [](cu::GraphExec executable, cu::Stream stream) {
    return launchNodes(from(stream), nodesOf(executable), Fault::Launch);
  };
}

}  // namespace uvec::emulator
