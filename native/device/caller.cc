#include "device/caller.h"

namespace uvec {
namespace {

void addPending(Events& events, const EventPtr& event) {
  std::erase_if(events, [](const EventPtr& old) { return old->known() != Event::State::Pending; });
  addEvent(events, event);
}

}  // namespace

Caller::~Caller() {
  for (Stream* stream : streams_) {
    if (stream) stream->gpu.streams().giveBack(*stream);
  }
}

Stream& Caller::stream(Gpu& gpu) {
  Stream*& stream = streams_[gpu.device];
  if (stream && &stream->gpu == &gpu) return *stream;
  gpu.bind();
  stream = &gpu.streams().borrow();
  return *stream;
}

Stream& Caller::lendStream(Gpu& gpu) {
  Stream& lent = stream(gpu);
  lent_ |= maskOf(gpu.device);
  ContextLoans& loans = contextLoans_[gpu.driverIndex];
  cu::Context& current = contextAfterScope(gpu.driver);
  if (loans.gpus.empty()) loans.before = current;
  loans.gpus.push_back(&gpu);
  current = gpu.context;
  return lent;
}

void Caller::restoreContext(int device) {
  for (auto& [gpus, before] : contextLoans_) {
    const auto loan = std::ranges::find(gpus.rbegin(), gpus.rend(), device, &Gpu::device);
    if (loan == gpus.rend()) continue;
    const Gpu& gpu = **loan;
    gpus.erase(std::next(loan).base());
    cu::Context& current = contextAfterScope(gpu.driver);
    if (current == gpu.context) current = gpus.empty() ? before : gpus.back()->context;
  }
}

Stream* Caller::privateStream(const Gpu& gpu) const {
  Stream* stream = streams_[gpu.device];
  return stream && &stream->gpu == &gpu && !(lent_ & maskOf(gpu.device)) ? stream : nullptr;
}

bool Caller::blockOn(const EventPtr& event) {
  if (!event || event->ended()) return false;
  addEvent(blockers, event);
  return true;
}

void Caller::queued(int device, const EventPtr& event) { addPending(queued_[device], event); }

void Caller::queuedUnderLeases(const EventPtr& job) { addPending(underLeases_, job); }

void Caller::awaitJobsUnderLeases() { waitFor(underLeases_, Clock::duration::max()); }

Status Caller::blockOnQueued(int device) {
  if (device != kHost) {
    Gpu* gpu = use(device);
    if (!gpu) return Status::Busy;
    blockOn(lent_ & maskOf(device) ? stream(*gpu).record() : stream(*gpu).last());
  }
  for (const EventPtr& event : queued_[device]) blockOn(event);
  return blockers.empty() ? Status::Done : Status::Busy;
}

}  // namespace uvec
