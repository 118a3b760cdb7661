#include "operations/submit.h"

#include <cstring>
#include <utility>

#include "device/generated_kernel.h"
#include "device/module.h"
#include "kernels/host_kernel.h"
#include "kernels/params.h"
#include "operations/old_bytes.h"
#include "operations/operations.h"
#include "operations/supervision.h"
#include "platform/error.h"
#include "platform/process.h"

namespace uvec {
namespace {

struct CallFailed {
  CallEnding ending;
};

thread_local const CallBack* currentCallBack = nullptr;

void callJavaScript(const CallParams& params) {
  if (!currentCallBack || !*currentCallBack) fail("ARGUMENT", "a launch has no function to call.");
  const CallBack* own = currentCallBack;
  const CallEnding ending = (*own)(params.index);
  currentCallBack = own;  // the function may have submitted work of its own
  if (ending != CallEnding::Returned) throw CallFailed{ending};
}

const bool kCallRegistered = HostKernel::add<CallParams, callJavaScript>("uvec_call", HostKernel::kOnCallingThread);

// A collision only makes an event cover more work than it needs to.
uint64_t hashOf(const std::vector<Operand>& operands) {
  uint64_t hash = 0;
  for (const Operand& operand : operands) {
    for (const size_t part :
         {operand.vector->id, operand.range.begin, operand.range.end, size_t{operand.mode == Mode::Read}}) {
      hash = (hash ^ part) * 0x9e3779b97f4a7c15 + 1;
    }
  }
  return hash;
}

bool isProgram(const Launch& launch) { return launch.kernel >= kFirstProgram; }

const HostKernel& findOnHost(Launch& launch, const Caller& caller) {
  if (const auto found = isProgram(launch) ? caller.programs.find(launch.kernel) : caller.programs.end();
      found != caller.programs.end())
    launch.program = found->second;
  const HostKernel& kernel = *(launch.onHost = launch.program ? launch.program.get() : HostKernel::byId(launch.kernel));
  if (launch.arguments.size() != kernel.paramBytes)
    fail("ARGUMENT", kernel.name, " takes ", kernel.paramBytes, " bytes, not ", launch.arguments.size(), ".");
  return kernel;
}

// Null while the caller is blocked, until the kernel's module has been loaded.
cu::Function functionOf(Launch& launch, Caller& caller, Gpu& gpu) {
  if (launch.kernel >= kFirstUsersKernel && !isProgram(launch)) {
    launch.onGpu = &kernelById(launch.kernel);
    if (launch.onGpu->gpu != &gpu) fail("ARGUMENT", "the kernel is loaded on another device.");
    return launch.onGpu->function;
  }
  const HostKernel& kernel = findOnHost(launch, caller);
  if (kernel.kind != HostKernel::kWithCudaForm) return Module::hostFunction(kernel, gpu);
  // Finding it by its name takes several searches and a lock.
  thread_local std::vector<std::pair<const Gpu*, cu::Function>> found;
  if (found.size() <= kernel.id) found.resize(kernel.id + 1);
  if (found[kernel.id].first == &gpu) return found[kernel.id].second;
  const Module* module = Module::with(kernel.name, caller, gpu);
  if (module) found[kernel.id] = {&gpu, module->function(kernel.name)};
  return module ? found[kernel.id].second : nullptr;
}

// A host kernel has one parameter, which is a struct.
void** parametersOf(const Launch& launch, ParameterPointers& pointers) {
  pointers[0] = launch.arguments.data();
  if (launch.onGpu) pointToParameters(*launch.onGpu, launch.arguments, pointers);
  return pointers.data();
}

class Submission {
 public:
  Submission(Caller& caller, Packet& packet, std::vector<Operand> operands)
      : caller_(caller), packet_(packet), work_(caller, std::move(operands)) {
    work_.runsUsersCode = packet.has(kRunsUsersCode);
  }

  Status runOnHost() {
    std::function<void()> clear;
    const Status status = prepareForThisThread(packet_.has(kInBackground) ? &clear : nullptr);
    if (status != Status::Done) return status;
    clearVerdict(nullptr);
    launches_ = packet_.launches();
    for (Launch& each : launches_) {
      findOnHost(each, caller_);
      each.placeAddresses(work_.operands);
    }
    const auto runAll = [](const std::vector<Launch>& launches) {
      for (const Launch& each : launches) each.onHost->run(each.arguments.data());
    };
    // TypeScript reports each function, with the time that it took.
    const bool isReported = work_.runsUsersCode && !packet_.has(kCallsBack);
    work_.noteStart();
    if (packet_.has(kInBackground)) {
      // The packet keeps the arguments alive.
      const auto body = [runAll, clear, all = launches_, kept = packet_, supervisor = superviseQueued()] {
        if (clear) clear();
        Supervisor::runQueued(supervisor.get(), [&] {
          for (size_t round = 0; round < kept.head.times; ++round) runAll(all);
        });
      };
      const EventPtr job = startJob(caller_, work_, body, work_.runsUsersCode ? Pool::Kernels : Pool::Compute);
      if (isReported) work_.noteKernel(kHost, job);
      if (packet_.has(kUnderUsersLeases)) caller_.queuedUnderLeases(job);
      work_.unlock();
      return Status::Done;
    }
    const bool isGuarded = checking() && packet_.has(kCallsBack);
    if (isGuarded) takeGuardCopies(work_);
    work_.commit(nullptr);
    work_.unlock();
    const std::optional<CallEnding> failure = repeat([&] { runAll(launches_); });
    if (isReported) work_.noteKernel(kHost, nullptr);
    if (failure || isGuarded) work_.lock();
    if (failure) poison(*failure);
    if (isGuarded) takeGuardCopies(work_);
    return Status::Done;
  }

  Status queueOn(Gpu& gpu, BuiltGraph* built, RepeatedLaunches& repeated) {
    const bool isBuilt = built && built->graph && &built->graph->gpu == &gpu;
    if (!isBuilt && !findFunctions(gpu)) return Status::Busy;
    placeVerdict(gpu);
    Status status = Status::Done;
    if (packet_.has(kCallsBack)) {
      // The emulator runs a function at once, on this thread, so nothing may be queued ahead of it.
      gpu.bind();
      if (caller_.blockOn(caller_.stream(gpu).record())) return Status::Busy;
      if (status = prepareForThisThread(); status != Status::Done) return status;
    }
    const auto supervisor = gpu.runsOnHost && !packet_.has(kCallsBack) ? superviseQueued() : nullptr;
    const bool mayDefer =
        !built && !supervisor && !verdict() && packet_.head.verdictAfter == 0 && !caller_.collectsActivities;
    const uint64_t hash = mayDefer ? hashOf(work_.operands) : 0;
    Stream* stream = work_.prepareOnStream(gpu.device, status, Backlog::Await, hash);
    if (!stream) return status;
    if (&stream->gpu != &gpu) gpu.check(cu::kSuccess, "a launch");  // it has been lost and reset meanwhile
    if (packet_.has(kCallsBack)) {
      work_.isKernel = false;  // TypeScript reports each function, with the time that it took
    } else if (work_.runsUsersCode) {
      clearOldBytes(caller_, work_, stream);
    }
    clearVerdict(stream);
    const bool hasMoved = !isBuilt || !std::ranges::equal(work_.operands, built->addresses, {}, &Operand::address);
    if (isBuilt && hasMoved) findFunctions(gpu);
    std::vector<size_t> changed;
    for (size_t index = 0; index < launches_.size(); ++index) {
      if (launches_[index].placeAddresses(work_.operands) && isBuilt) changed.push_back(index);
    }
    work_.unlock();  // threads that launch on other parts of the vectors need not wait for the driver
    if (built && hasMoved) build(*built, gpu, isBuilt ? &changed : nullptr);
    CudaGraph* graph = built ? built->graph.get() : graphIfRepeated(repeated, *stream);

    const auto failure = repeat([&] { graph ? graph->launch(*stream) : launchEach(*stream); }, supervisor.get());
    if (packet_.has(kCallsBack)) gpu.bind();
    const bool repeats = hash != 0 && std::exchange(stream->lastOperands, hash) == hash && !stream->isLent;
    const size_t launches = built ? toSize(packet_.head.times * packet_.head.launches) : 1;
    const EventPtr event = repeats ? stream->recordDeferred() : stream->record(launches);
    if (supervisor) event->mayBeStopped = true;
    for (const auto& kernel : built ? built->generated : generated_) kernel->noteLaunch(event);
    work_.lockAfterQueuing(event);
    work_.commit(event);
    if (failure) poison(*failure);
    return Status::Done;
  }

 private:
  Operand* verdict() {
    const size_t number = toSize(packet_.head.verdict);
    return number > 0 && number <= work_.operands.size() ? &work_.operands[number - 1] : nullptr;
  }

  // A kernel writes to the host sooner than a copy could follow it. If no memory can be pinned, the verdict gets a
  // mirror on the GPU, as any operand does.
  void placeVerdict(Gpu& gpu) {
    Operand* operand = verdict();
    const Mirror* mirror = operand ? operand->vector->mirror(kHost) : nullptr;
    if (!mirror || mirror->allocation->paged() || !mirror->allocation->memory().block) return;
    Events none;
    const bool isPinned = mirror->allocation->memory().block->pin(gpu, none) == Pinning::Pinned;
    gpu.bind();
    if (isPinned && gpu.mappedAddress(mirror->address()) == mirror->address()) operand->device = kHost;
  }

  void clearVerdict(Stream* stream) {
    const Operand* operand = verdict();
    if (!operand || operand->range.empty()) return;
    const auto byte = static_cast<unsigned char>(toSize(packet_.head.verdictByte));
    if (operand->device == kHost) {
      std::memset(toPointer<void>(operand->address()), byte, operand->range.size());
    } else {
      Gpu& gpu = stream->gpu;
      gpu.check(gpu.driver.MemsetD8Async(operand->address(), byte, operand->range.size(), stream->handle), "a launch");
    }
  }

  Status prepareForThisThread(std::function<void()>* leftToJob = nullptr) {
    const Status status = work_.prepare(nullptr);
    return status == Status::Done && work_.runsUsersCode ? clearOldBytes(caller_, work_, nullptr, leftToJob) : status;
  }

  // Null if nothing can stop the work.
  std::shared_ptr<Supervisor> superviseQueued() const {
    return caller_.stopTime && work_.runsUsersCode ? std::make_shared<Queued>(caller_, work_.operands) : nullptr;
  }

  // False while the caller is blocked.
  bool findFunctions(Gpu& gpu) {
    launches_ = packet_.launches();
    generated_.clear();
    for (Launch& each : launches_) {
      const auto found =
          isProgram(each) && !gpu.runsOnHost ? caller_.generated.find(each.kernel) : caller_.generated.end();
      if (found == caller_.generated.end()) {
        each.function = functionOf(each, caller_, gpu);
      } else if ((each.onGpu = found->second->on(caller_, gpu))) {
        each.function = each.onGpu->function;
        generated_.push_back(found->second);
      }
    }
    return std::ranges::all_of(launches_, &Launch::function);
  }

  // Calls `once` as often as the packet says at most, and leaves the number there. Gives the ending of a function that
  // has failed.
  std::optional<CallEnding> repeat(const auto& once, Supervisor* ofQueued = nullptr) {
    InCall inCall(caller_);
    // The library's own kernels always end, and are left to do so.
    const Supervisor::Scope scope(ofQueued || !work_.runsUsersCode ? ofQueued : &inCall);
    constexpr auto kLongestBatchOfCalls = std::chrono::milliseconds(2);
    double& times = packet_.head.times;
    const double most = std::exchange(times, 0);
    const bool isTimed = most > 1 && packet_.has(kCallsBack);
    const auto end = isTimed ? Clock::now() + kLongestBatchOfCalls : Clock::time_point{};
    try {
      do once();
      while (++times < most && !(isTimed && Clock::now() > end));
    } catch (const CallFailed& failed) {
      return failed.ending;
    } catch (const Stopped&) {
      return CallEnding::CutShort;
    } catch (const Error&) {
      // The runs so far have to be recorded. If the cause lasts, the next submission reports it.
      if (times == 0) throw;
    }
    return std::nullopt;
  }

  CudaGraph* graphIfRepeated(RepeatedLaunches& repeated, Stream& stream) {
    // Another library may be capturing a stream that has been lent.
    if (packet_.has(kCallsBack) || packet_.head.verdictAfter > 0 || stream.isLent) return nullptr;
    BuiltGraph* built = repeated.note(stream, launches_);
    try {
      if (built && !built->graph) build(*built, stream.gpu, nullptr);
    } catch (const Error&) {
      repeated.forgetLast();  // the launches themselves report what is wrong, if anything is
      return nullptr;
    }
    return built ? built->graph.get() : nullptr;
  }

  void launchEach(Stream& stream) {
    ParameterPointers pointers;
    size_t queued = 0;
    try {
      for (const Launch& each : launches_) {
        // The stream has been drained for the function, and has to stay so.
        const bool runsHere =
            packet_.has(kCallsBack) && each.onHost && each.onHost->kind != HostKernel::kOnCallingThread;
        runsHere ? each.onHost->run(each.arguments.data())
                 : launch(stream, each.function, each.shape, parametersOf(each, pointers));
        if (++queued == packet_.head.verdictAfter && work_.operands.size() >= 2)
          work_.operands.end()[-2].endsEarlyAt = stream.record();
      }
    } catch (const Error&) {
      if (queued > 0) breakOff(std::span(launches_).first(queued), stream.record());
      throw;
    }
  }

  void breakOff(std::span<const Launch> queued, const EventPtr& event) {
    for (const auto& kernel : generated_) kernel->noteLaunch(event);
    work_.lockAfterQueuing(event);
    for (const Launch& each : queued) {
      for (const PacketSlot& slot : each.slots) {
        if (slot.begin < slot.end && slot.isOnlyRead == 0) work_.spoil(work_.operands[toSize(slot.operand)]);
      }
    }
    work_.addUses(event);
  }

  // With `changed`, it only gives those launches their new addresses.
  void build(BuiltGraph& built, Gpu& gpu, const std::vector<size_t>* changed) {
    auto graph = std::move(built.graph);  // if anything below throws, the next replay builds it anew
    ParameterPointers pointers;
    if (changed) {
      for (const size_t at : *changed)
        graph->update(at, launches_[at].function, launches_[at].shape, parametersOf(launches_[at], pointers));
    } else {
      graph = nullptr;
      gpu.bind();
      graph = std::make_unique<CudaGraph>(gpu);
      for (double previous = -1; const Launch& each : launches_) {
        const std::span<const double> inChain(&previous, previous >= 0);
        graph->add(each.function, each.shape, parametersOf(each, pointers),
                   packet_.head.graph != 0 ? each.predecessors : inChain);
        ++previous;
      }
      graph->instantiate();
    }
    built.graph = std::move(graph);
    built.generated = generated_;
    built.addresses.clear();
    for (const Operand& operand : work_.operands) built.addresses.push_back(operand.address());
  }

  void poison(CallEnding ending) {
    const bool isAll = ending == CallEnding::CutShort || packet_.head.graph != 0;
    for (const Operand& operand : work_.operands) {
      if (operand.mode != Mode::Read && (isAll || operand.mode != Mode::Write))
        operand.vector->setPoisoned(operand.range, true);
    }
  }

  Caller& caller_;
  Packet& packet_;
  Work work_;
  std::vector<Launch> launches_;
  std::vector<std::shared_ptr<GeneratedKernel>> generated_;  // those that they use
};

}  // namespace

Status submit(Caller& caller, int device, Packet& packet, std::vector<Operand> operands, BuiltGraph* built,
              RepeatedLaunches& repeated, const CallBack& callBack) {
  Gpu* gpu = device == kHost ? nullptr : caller.find(device);
  if (device != kHost && !gpu) return Status::Busy;
  currentCallBack = &callBack;
  Submission submission(caller, packet, std::move(operands));
  return gpu ? submission.queueOn(*gpu, built, repeated) : submission.runOnHost();
}

}  // namespace uvec
