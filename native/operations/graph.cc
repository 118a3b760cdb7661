#include "operations/graph.h"

#include "kernels/params.h"
#include "operations/old_bytes.h"
#include "operations/operations.h"
#include "platform/error.h"

namespace uvec {
namespace {

// A batch of replays has about this many launches at most. Between batches a thread can be aborted or terminated.
constexpr size_t kBatchLaunches = 128;
constexpr size_t kBatchBytesOnHost = 64 * MiB;

}  // namespace

void** Graph::Node::pointTo(ParameterPointers& pointers) {
  pointers[0] = params.data();
  if (usersKernel) pointToParameters(*usersKernel, params, pointers);
  return pointers.data();
}

void Graph::add(const Kernel& kernel, const LaunchShape& shape, std::span<const std::byte> arguments,
                const std::vector<Operand>& operands) {
  if (kernel.gpu->device != device_) fail("ARGUMENT", "the kernel is loaded on another device than the graph's.");
  Node node{&kernel, nullptr, kernel.function, shape, {arguments.begin(), arguments.end()}};
  for (const Operand& operand : operands) {
    if (operand.argumentOffset + sizeof(uint64_t) > arguments.size()) fail("ARGUMENT", "an argument is out of place.");
    std::memset(&node.params[operand.argumentOffset], 0, sizeof(uint64_t));
    if (!operand.range.empty())
      node.addresses.push_back({operand.vector->id, operand.range.begin, operand.argumentOffset});
  }
  nodes_.push_back(std::move(node));
}

bool Graph::add(Caller& caller, const std::vector<BuiltinLaunch>& launches, const std::vector<Operand>& operands) {
  Gpu* gpu = device_ == kHost ? nullptr : caller.find(device_);
  const auto isLoaded = [&](const BuiltinLaunch& each) { return gpu && each.functionOn(caller, *gpu); };
  if (device_ != kHost && !std::ranges::all_of(launches, isLoaded)) return false;
  for (const BuiltinLaunch& each : launches) {
    Node node{nullptr, each.kernel, nullptr, {}, {each.params.begin(), each.params.begin() + each.kernel->paramBytes}};
    for (size_t offset = 0; const auto& [operand, begin, bytes] : each.parts()) {
      const OperandSpan span{0, bytes};
      std::memcpy(&node.params[offset], &span, sizeof span);
      if (bytes > 0)
        node.addresses.push_back({operands[operand].vector->id, operands[operand].range.begin + begin, offset});
      offset += sizeof span;
    }
    if (gpu) node.function = each.functionOn(caller, *gpu);
    if (gpu) node.shape = each.shapeOn(*gpu);
    builtinBytes_ += each.largestBytes();
    nodes_.push_back(std::move(node));
  }
  return true;
}

std::vector<size_t> Graph::relocate(const std::vector<Operand>& operands) {
  std::vector<size_t> changed;
  if (std::ranges::equal(operands, addresses_, {}, &Operand::address)) return changed;
  addresses_.clear();
  std::unordered_map<size_t, uint64_t> mirrors;
  for (const Operand& operand : operands) {
    addresses_.push_back(operand.address());
    if (!operand.range.empty()) mirrors[operand.vector->id] = operand.mirror.address();
  }
  for (size_t index = 0; index < nodes_.size(); ++index) {
    for (const auto& [vectorId, begin, offset] : nodes_[index].addresses) {
      const uint64_t address = mirrors[vectorId] + begin;
      std::byte* slot = &nodes_[index].params[offset];
      if (std::memcmp(slot, &address, sizeof address) == 0) continue;
      std::memcpy(slot, &address, sizeof address);
      if (changed.empty() || changed.back() != index) changed.push_back(index);
    }
  }
  return changed;
}

void Graph::updateCudaGraph(Gpu& gpu, const std::vector<Operand>& operands) {
  // If anything below throws, the next replay builds it anew.
  auto graph = std::move(cudaGraph_);
  const std::vector<size_t> changed = relocate(operands);
  ParameterPointers pointers;
  if (graph && &graph->gpu == &gpu) {
    for (const size_t index : changed) {
      graph->update(index, nodes_[index].function, nodes_[index].shape, nodes_[index].pointTo(pointers));
    }
  } else {
    graph = nullptr;
    gpu.bind();
    graph = std::make_unique<CudaGraph>(gpu);
    for (Node& node : nodes_) graph->add(node.function, node.shape, node.pointTo(pointers));
    graph->instantiate();
  }
  cudaGraph_ = std::move(graph);
}

Status Graph::replayOnHost(Caller& caller, Work& work, size_t& times, bool background) {
  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  relocate(work.operands);
  times = std::clamp<size_t>(kBatchBytesOnHost / (builtinBytes_ + 1), 1, times);
  runOnHost(caller, work, builtinBytes_ * times, background, [nodes = nodes_, times] {
    for (size_t round = 0; round < times; ++round) {
      for (const Node& node : nodes) node.builtin->run(node.params.data());
    }
  });
  return Status::Done;
}

Status Graph::replay(Caller& caller, std::vector<Operand> operands, size_t& times, bool background) {
  if (nodes_.empty() || times == 0) return Status::Done;
  times = std::clamp<size_t>(kBatchLaunches / nodes_.size(), 1, times);
  Work work(caller, std::move(operands));
  work.runsUsersCode = std::ranges::any_of(nodes_, &Node::usersKernel);
  if (device_ == kHost) return replayOnHost(caller, work, times, background);
  Status status;
  Stream* stream = work.prepareOnStream(device_, status);
  if (!stream) return status;
  clearOldBytes(caller, work, stream);
  work.unlock();
  updateCudaGraph(stream->gpu, work.operands);
  cudaGraph_->launch(*stream);
  size_t queued = 1;
  try {
    for (; queued < times; ++queued) cudaGraph_->launch(*stream);
  } catch (const Error&) {
    // The replays so far have to be recorded. If the cause lasts, the next batch reports it.
  }
  times = queued;
  work.commitLater(stream->record(queued * nodes_.size()));
  return Status::Done;
}

}  // namespace uvec
