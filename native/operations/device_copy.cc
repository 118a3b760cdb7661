#include "operations/device_copy.h"

#include "device/watcher.h"
#include "operations/peer_test.h"
#include "operations/pinned_copy.h"
#include "operations/sparse_copy.h"
#include "operations/staging.h"
#include "platform/error.h"

namespace uvec {
namespace {

// The driver blocks a thread that has about 1,000 copies queued.
constexpr size_t kMostRegistrations = 256;

class DeviceCopy {
 public:
  DeviceCopy(Caller& caller, Work& work, CopyPurpose purpose) : caller_(caller), work_(work), purpose_(purpose) {}

  Status run() {
    const Status status = tryNow();
    return status == Status::Busy && purpose_ == CopyPurpose::KeepOn ? runLater() : status;
  }

 private:
  Status tryNow() {
    const int to = work_.operands[0].device, from = work_.operands[1].device;
    // The source's GPU does the work if there is one, so the copy fails if that GPU is lost first.
    if (to != kHost && !(gpu_ = from == kHost ? caller_.find(to) : caller_.use(to))) return Status::Busy;
    const Gpu* receiver = gpu_;
    if (from != kHost && !(gpu_ = caller_.find(from))) return Status::Busy;
    if (to != kHost && receiver->driverIndex != gpu_->driverIndex) return runInJob();

    const bool plain = purpose_ == CopyPurpose::NextWork && isPlainUpload();
    const Ranges all = work_.operands[0].only;
    if (plain) narrowTo(all.first(1));  // isPlainUpload has checked the other parts
    const Status status = work_.prepare(gpu_);
    narrowTo(all);
    if (status == Status::Stale) return status;
    if (plain && !work_.operands[0].vector->ensureMirror(caller_, to, all)) return Status::Busy;
    // Pinning starts even while the caller is blocked, so that it overlaps the wait.
    const Operand& hostSide = work_.operands[from == kHost];
    if (hostSide.device == kHost && hostSide.mirror.allocation) {
      Events pinJobs;
      const Pinning pinning = pin(hostSide, pinJobs);
      if (pinning == Pinning::Busy) return followPinning(pinJobs);
      if (pinning == Pinning::Refused) return runInJob();
    }
    if (to != kHost && from != kHost && status == Status::Done) {
      Gpu& peer = *work_.operands[0].mirror.allocation->memory().gpu;
      const PeerCopies direct = testPeerCopies(*gpu_, peer, caller_.blockers);
      if (direct == PeerCopies::BeingTested) return Status::Busy;
      if (direct == PeerCopies::Fail) return runInJob();
    }
    return status == Status::Done ? runDirect(plain) : status;
  }

  Direction direction() const { return work_.operands[1].device == kHost ? Direction::Up : Direction::Down; }

  bool isDownloadOfStale() const {
    const Operand &target = work_.operands[0], &source = work_.operands[1];
    return target.device == kHost && target.mode == Mode::Refresh && target.vector == source.vector;
  }

  // A first download has to wait for the system to find and clear its pages. So it is pinned in steps, which the copy
  // follows. Anything else is pinned as one, so that later copies need not be split.
  Pinning pin(const Operand& hostSide, Events& jobs) {
    constexpr size_t kMostSteps = 16, kFewestPiecesToAStep = 4;
    HostBlock& block = *hostSide.mirror.allocation->memory().block;
    const PagedMemory* paged = hostSide.mirror.allocation->paged();
    if (!paged) return block.pin(*gpu_, jobs);
    const bool inSteps = isDownloadOfStale() && Paging::current().actsLikeHardware(*gpu_);
    const size_t steps =
        inSteps ? std::clamp<size_t>(hostSide.bytes() / paged->pieceBytes / kFewestPiecesToAStep, 1, kMostSteps) : 1;
    return block.pin(*gpu_, hostSide.mirror.address(), hostSide.parts(), steps, pins_, jobs);
  }

  Status followPinning(const Events& jobs) {
    if (pins_.list().size() > 1 && isDownloadOfStale()) {
      if (const Status status = work_.prepare(nullptr); status != Status::Done) return status;
      startStagingJob({}, {});  // with no probe, which would hold this thread up behind the pinning
      if (purpose_ == CopyPurpose::KeepOn) return Status::Done;
    }
    // The caller waits for the pinning even if the copy has been queued, because timeouts leave that time out.
    for (const EventPtr& job : jobs) addEvent(caller_.blockers, job);
    return Status::Busy;
  }

  void narrowTo(Ranges parts) { work_.operands[0].only = work_.operands[1].only = parts; }

  // Whether many parts go up with no work pending near them, and all between them is valid on just the two devices.
  // That can be recorded as one copy of the whole range, which spares an extent for each part.
  bool isPlainUpload() {
    const Operand& target = work_.operands[0];
    if (target.only.size() < SparseCopy::kFewestRanges || work_.operands[1].device != kHost) return false;
    bool plain = true;
    size_t staleBytes = 0;
    const Event* polled = nullptr;
    target.vector->extents.forEach(target.range, [&](Range part, Extent& extent) {
      target.vector->settle(extent, polled, [](const Use&) { return true; });
      if (extent.valid == maskOf(kHost)) staleBytes += part.size();
      return plain = (extent.valid & ~maskOf(target.device)) == maskOf(kHost) && extent.uses.empty() &&
                     !extent.poisoned && !extent.guarded && extent.written == Written::All;
    });
    return plain && staleBytes == target.bytes();
  }

  Status runDirect(bool plain) {
    Operand &target = work_.operands[0], &source = work_.operands[1];
    Lock streamLock;
    if (auto sparse = SparseCopy::plan(*gpu_, target, source)) {
      Stream& stream = work_.dedicatedStream(*gpu_, streamLock);
      work_.noteStart(&stream);
      commit(sparse->queue(stream), plain);
      return Status::Done;
    }
    if (pins_.list().size() > kMostRegistrations) return runInJob();
    // A small copy runs on the caller's compute stream if it can, since an event between streams takes as long as it
    // does.
    Stream* own =
        purpose_ == CopyPurpose::NextWork && target.range.size() <= MiB ? work_.ownStreamIfClear(*gpu_) : nullptr;
    Stream& stream = own ? *own : work_.copyStream(*gpu_, direction(), streamLock);
    work_.noteStart(&stream);
    for (size_t index = 0; index < target.parts().size(); ++index) {
      bool begun = false;
      const cu::Result result = queue(stream, partAt(index), begun);
      if (result == cu::kSuccess) continue;
      if (begun) noteBrokenOff(stream.record());
      if (index > 0) {  // those that were accepted run all the same
        narrowTo(target.only.first(index));
        commit(stream.record());
      }
      gpu_->check(result, "a copy");
    }
    commit(stream.record());
    return Status::Done;
  }

  void noteBrokenOff(const EventPtr& event) {
    if (work_.operands[0].mode != Mode::Refresh) work_.spoil();
    work_.addUses(event);
    pins_.noteCopy(event);
  }

  Segment partAt(size_t index) const {
    const Operand &target = work_.operands[0], &source = work_.operands[1];
    const Range part = target.parts()[index];
    const size_t offset = part.begin - target.range.begin;
    return {target.address() + offset, source.address() + offset, part.size()};
  }

  // `begun` is set if some of the part has been queued.
  cu::Result queue(Stream& stream, const Segment& part, bool& begun) {
    const Operand &target = work_.operands[0], &source = work_.operands[1];
    if (source.device != kHost && target.device != kHost) {
      const cu::Context peer = target.mirror.allocation->memory().gpu->context;
      return gpu_->driver.MemcpyPeerAsync(part.to, peer, part.from, gpu_->context, part.bytes, stream.handle);
    }
    if (pins_.list().size() <= 1) return queueCopy(stream, part, direction());
    for (const Segment& segment : splitAtRegistrations({part}, pins_, direction())) {
      // Once contents are being replaced, giving up would leave them half written.
      const int attempts = begun && target.mode != Mode::Refresh ? kCopyAttempts : 1;
      if (const cu::Result error = queueCopy(stream, segment, direction(), attempts)) return error;
      begun = true;
    }
    return cu::kSuccess;
  }

  // A job copies if host memory is not pinned or is in too many registrations, or if two GPUs cannot reach each other.
  Status runInJob() {
    if (const Status status = work_.prepare(nullptr); status != Status::Done) return status;
    Events probes;
    for (const Operand& side : work_.operands) {
      Gpu* gpu = side.mirror.allocation->memory().gpu;
      const Range first = side.parts()[0];
      const EventPtr probe = gpu ? probeCopies(*gpu, side.mirror.address() + first.begin, first.size()) : nullptr;
      if (probe) probes.push_back(probe);
    }
    // Probe before contents are replaced. A failed refresh only leaves its mirror stale, and a private vector that is
    // filled in slices is probed at the first.
    const Operand& target = work_.operands[0];
    const bool replacesContents = target.mode != Mode::Refresh && (target.vector->exposed || target.range.begin == 0);
    if (probes.empty() && replacesContents && !passesCopyProbe(caller_, work_.operands[target.device == kHost])) {
      return Status::Busy;
    }
    startStagingJob(std::move(probes), {});
    return Status::Done;
  }

  Status runLater() {
    caller_.blockers.clear();  // pinning and peer tests go on by themselves, and a staged copy needs neither
    if (work_.prepare(nullptr) == Status::Stale) return Status::Stale;
    const Operand &target = work_.operands[0], &source = work_.operands[1];
    if (!target.mirror.allocation || !source.mirror.allocation) return Status::Busy;
    Events producers;
    source.vector->extents.forEach(source.parts(), [&](Range, Extent& extent) {
      for (const Use& use : extent.uses) {
        if (use.device == source.device && use.writes) addEvent(producers, use.event);
      }
    });
    startStagingJob(std::exchange(caller_.blockers, {}), std::move(producers));
    return Status::Done;
  }

  // The job starts when `after` have ended. Of those, `producers` write the source, so it fails if one of them has.
  void startStagingJob(Events after, Events producers) {
    std::vector<Segment> copies;
    for (size_t index = 0; index < work_.operands[0].parts().size(); ++index) copies.push_back(partAt(index));
    const bool hasPins = !pins_.list().empty();
    if (hasPins) copies = splitAtRegistrations(copies, pins_, direction());
    Gpu* into = work_.operands[0].mirror.allocation->memory().gpu;
    Gpu* outOf = work_.operands[1].mirror.allocation->memory().gpu;
    // An ordinary refresh is not retried, because its caller waits for it and gets the error.
    const bool retries = work_.operands[0].mode != Mode::Refresh || purpose_ == CopyPurpose::KeepOn;
    const int attempts = retries ? kCopyAttempts : 1;
    const auto job = [into, outOf, copies, attempts, hasPins, way = direction(), producers = std::move(producers)] {
      for (const EventPtr& producer : producers) {
        if (producer->poll() != Event::State::Failed) continue;
        const bool isLost = !producer->error() || hasCode(producer->error(), "DEVICE_LOST");
        fail(isLost ? "DEVICE_LOST" : "POISONED", "the source of a copy was not written whole.");
      }
      if (hasPins) return copyWhilePinning(into ? *into : *outOf, copies, way, attempts);
      for (const auto& [to, from, bytes, _] : copies) copyNow(into, to, outOf, from, bytes, attempts);
    };
    work_.noteStart();
    commit(Event::ofJob(Pool::Staging, job, std::move(after)));
  }

  void commit(const EventPtr& event, bool asOneRange = false) {
    const Operand &target = work_.operands[0], &source = work_.operands[1];
    // The trace names one of the two vectors. Prefer one that is the user's own, and then one that has a label.
    const bool showsSource = !target.vector->exposed || (source.vector->isLabelled() && !target.vector->isLabelled());
    work_.noteCopy(showsSource ? source : target, source.device, target.device, event);
    if (target.mode == Mode::Refresh) {
      Transfers& transfers = target.vector->extras().transfers;
      auto& tally = target.device == kHost ? transfers.toHost : transfers.toDevice;
      tally.count += target.parts().size();
      tally.bytes += target.bytes();
    }
    if (asOneRange) {
      target.vector->extents.assign(target.range, {.valid = maskOf(kHost)});
      narrowTo({});
    }
    work_.commit(event);
    pins_.noteCopy(event);
    caller_.queued(work_.operands[0].device, event);
    caller_.queued(gpu_->device, event);
    // After a fault the driver no longer tells which copies had ended, so those that a program relies on are watched.
    if (target.vector->keptOn == target.device && event->gpu()) watch({event}, false, [] {});
  }

  Caller& caller_;
  Work& work_;
  const CopyPurpose purpose_;
  Gpu* gpu_ = nullptr;
  Pins pins_;  // of a paged host mirror
};

}  // namespace

Status copyBetweenDevices(Caller& caller, Work& work, CopyPurpose purpose) {
  return DeviceCopy(caller, work, purpose).run();
}

}  // namespace uvec
