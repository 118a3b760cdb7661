#include "operations/peer_test.h"

#include <map>
#include <numeric>

#include "emulator/emulator.h"
#include "memory/memory.h"
#include "memory/retirement.h"
#include "platform/error.h"
#include "platform/exit_guard.h"

namespace uvec {
namespace {

struct PeerTests {
  struct Test {
    EventPtr job;
    std::shared_ptr<bool> delivered;
  };

  std::mutex mutex;
  std::map<std::pair<const Gpu*, const Gpu*>, Test> byPair;
};

using Pattern = std::array<uint32_t, 1024>;

// Memory from the pool that mirrors come from, with a stream on which nothing else is queued.
class TestBuffer : Immovable {
 public:
  TestBuffer(Caller& caller, Gpu& gpu, const Pattern& contents)
      : stream(caller.stream(gpu)), memory(allocateOnGpu(caller, gpu, sizeof contents)) {
    if (!memory) fail("OUT_OF_MEMORY", "there is no room to test copies between two GPUs.");
    gpu.bind();
    if (memory->streamOrdered) stream.wait(*gpu.streams().memory().record());
    finish(gpu.driver.MemcpyHtoDAsync(memory->address, contents.data(), sizeof contents, stream.handle));
  }

  // Each copy has been waited for.
  ~TestBuffer() { retire(stream.gpu.device, std::move(memory), sizeof(Pattern), {}); }

  void finish(cu::Result queued) {
    stream.gpu.check(queued, "a copy");
    stream.gpu.check(stream.gpu.driver.StreamSynchronize(stream.handle), "a copy");
  }

  Stream& stream;
  MemoryPtr memory;
};

bool deliversCopy(Gpu& from, Gpu& to) {
  const ExitGuard exit(ExitGuard::kShort);
  const emulator::SelfTest undisturbed;
  Pattern sent, received{};
  std::iota(sent.begin(), sent.end(), 0x5eed0001u);
  Caller caller;
  TestBuffer target(caller, to, received), source(caller, from, sent);
  const uint64_t address = target.memory->address;
  const cu::Result queued = from.driver.MemcpyPeerAsync(address, to.context, source.memory->address, from.context,
                                                        sizeof sent, source.stream.handle);
  if (queued != cu::kSuccess && !cu::isFatal(queued)) return false;
  source.finish(queued);
  to.bind();
  target.finish(to.driver.MemcpyDtoHAsync(received.data(), address, sizeof received, target.stream.handle));
  return received == sent;
}

}  // namespace

PeerCopies testPeerCopies(Gpu& from, Gpu& to, Events& blockers) {
  auto& tests = immortal<PeerTests>();
  Lock lock(tests.mutex);
  auto& [job, delivered] = tests.byPair[{&from, &to}];
  if (!job) {
    delivered = std::make_shared<bool>(false);
    job = Event::ofJob(Pool::SetUp, [&from, &to, result = delivered] { *result = deliversCopy(from, to); });
  }
  if (!job->ended()) {
    addEvent(blockers, job);
    return PeerCopies::BeingTested;
  }
  if (job->error()) job = nullptr;  // it could not run, as for want of memory, so a later copy tries again
  return *delivered ? PeerCopies::Work : PeerCopies::Fail;
}

void forgetPeerTests() {
  auto& tests = immortal<PeerTests>();
  Lock lock(tests.mutex);
  tests.byPair.clear();
}

}  // namespace uvec
