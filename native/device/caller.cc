#include "device/caller.h"

namespace uvec {
namespace {

// An event for all that is queued on a compute stream.
EventPtr endOf(Stream& stream) { return stream.isLent ? stream.record() : stream.last(); }

}  // namespace

void PendingEvents::add(const EventPtr& event) {
  const bool followsLast = !events.empty() && event->stream() && events.back()->stream() == event->stream();
  if (followsLast && events.back()->sequence() <= event->sequence()) events.pop_back();
  events.push_back(event);
  if (events.size() < pruneAt_) return;
  std::erase_if(events, [](const EventPtr& old) { return old->ended(); });
  pruneAt_ = 2 * events.size() + 8;
}

Caller::~Caller() {
  for (Stream* stream : streams_) {
    if (stream) stream->gpu.streams().giveBack(*stream);
  }
  for (const auto& [number, own] : ownStreams_) {
    if (own.stream) own.stream->gpu.streams().giveBack(*own.stream);
  }
}

Stream* Caller::currentStream(const Gpu& gpu) const {
  if (selected_ && selected_->stream && &selected_->stream->gpu == &gpu) return selected_->stream;
  Stream* stream = streams_[gpu.device];
  return stream && &stream->gpu == &gpu ? stream : nullptr;
}

Stream& Caller::stream(Gpu& gpu, uint64_t operands) {
  Stream* stream = currentStream(gpu);
  if (!stream) {
    gpu.bind();
    stream = streams_[gpu.device] = &gpu.streams().borrow();
  }
  if (operands == 0 || operands != stream->lastOperands) {
    stream->lastOperands = 0;
    stream->flush();  // if that fails, the event only covers more work
  }
  return *stream;
}

size_t Caller::addStream(Gpu* gpu, Stream::Priority priority) {
  ownStreams_[++lastStreamNumber_] = {gpu ? &gpu->streams().borrow(priority) : nullptr};
  return lastStreamNumber_;
}

void Caller::removeStream(size_t number) {
  const auto removed = ownStreams_.extract(number);
  if (!removed) return;
  if (selected_ == &removed.mapped()) selected_ = nullptr;
  Stream* stream = removed.mapped().stream;
  if (!stream || stream->gpu.lost()) return;
  stream->gpu.bind();
  if (const EventPtr end = endOf(*stream)) queued(stream->gpu.device, end);
  stream->gpu.streams().giveBack(*stream);
}

void Caller::selectStream(size_t number) {
  const auto found = number == 0 ? ownStreams_.end() : ownStreams_.find(number);
  selected_ = found == ownStreams_.end() ? nullptr : &found->second;
}

Stream& Caller::lendStream(Gpu& gpu) {
  Stream& lent = stream(gpu);
  lent.isLent = true;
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

Stream* Caller::privateStream(Gpu& gpu) {
  const Stream* current = currentStream(gpu);
  return current && !current->isLent ? &stream(gpu) : nullptr;
}

bool Caller::blockOn(const EventPtr& event) {
  if (!event || event->ended()) return false;
  addEvent(blockers, event);
  return true;
}

void Caller::queued(int device, const EventPtr& event) {
  queued_[device].add(event);
  if (selected_) selected_->queued.add(event);
}

void Caller::queuedUnderLeases(const EventPtr& job) { underLeases_.add(job); }

void Caller::awaitJobsUnderLeases() { waitFor(underLeases_.events, Clock::duration::max()); }

Status Caller::blockOnQueued(int device) {
  if (device != kHost) {
    Gpu* gpu = use(device);
    if (!gpu) return Status::Busy;
    blockOn(endOf(stream(*gpu)));
    for (const auto& [number, own] : ownStreams_) {
      if (!selected_ && own.stream && &own.stream->gpu == gpu) blockOn(endOf(*own.stream));
    }
  }
  Events& events = (selected_ ? selected_->queued : queued_[device]).events;
  std::erase_if(events, [](const EventPtr& event) { return event->ended(); });
  blockers.insert(blockers.end(), events.begin(), events.end());
  return blockers.empty() ? Status::Done : Status::Busy;
}

}  // namespace uvec
