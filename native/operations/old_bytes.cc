#include "operations/old_bytes.h"

#include <cstring>

#include "platform/crew.h"

namespace uvec {
namespace {

struct OldBytes {
  const Operand* operand;
  Range range;

  Range addresses() const { return range.shifted(operand->mirror.address()); }
};

std::vector<OldBytes> findOldBytes(const Work& work, Mode mode) {
  std::vector<OldBytes> found;
  for (const Operand& operand : work.operands) {
    if (operand.mode != mode || (mode == Mode::Overwrite && operand.mirror.isClean)) continue;
    operand.vector->extents.forEach(operand.range, [&](Range part, Extent& extent) {
      if (mode == Mode::Patch) {
        if (extent.isDamaged()) found.push_back({&operand, part});
        return;
      }
      // A graph's result may be about to grow. What lies past its length was never its own, even where that is valid.
      const size_t ownEnd = extent.valid & maskOf(operand.device) ? operand.vector->length() : 0;
      if (part.end <= ownEnd) return;
      for (const Range gap : operand.vector->extras().cleared[operand.device].gapsIn(part.within({ownEnd, part.end})))
        found.push_back({&operand, gap});
    });
  }
  return found;
}

void clearOnHost(Range addresses) {
  shareBytes(addresses.size(), 64,
             [&](size_t offset, size_t size) { std::memset(toPointer(addresses.begin + offset), 0, size); });
}

void addClearingUses(const std::vector<OldBytes>& all, const EventPtr& event) {
  for (const auto& [operand, range] : all) {
    const Use use{event, operand->device, true};
    operand->vector->extents.update(range, [&](Range, Extent& extent) { extent.add(use); });
    operand->vector->publish();
  }
}

void clearOnStream(const std::vector<OldBytes>& all, Stream& stream) {
  if (all.empty()) return;
  cu::Result result = stream.flush();
  for (const OldBytes& each : all) {
    if (result == cu::kSuccess)
      result = stream.gpu.driver.MemsetD8Async(each.addresses().begin, 0, each.range.size(), stream.handle);
  }
  addClearingUses(all, stream.record());
  stream.gpu.check(result, "clearing memory");
}

std::function<void()> clearing(const std::vector<OldBytes>& all) {
  std::vector<Range> addresses;
  for (const OldBytes& each : all) addresses.push_back(each.addresses());
  return [addresses] { std::ranges::for_each(addresses, clearOnHost); };
}

// Gives the event of the clearing, unless that has been done on this thread.
EventPtr clearSoon(const std::vector<OldBytes>& all) {
  const auto clear = clearing(all);
  size_t bytes = 0;
  for (const OldBytes& each : all) bytes += each.range.size();
  if (bytes <= 2 * MiB) {
    clear();
    return nullptr;
  }
  const EventPtr job = Event::ofJob(Pool::Compute, clear);
  addClearingUses(all, job);
  return job;
}

}  // namespace

Status clearOldBytes(Caller& caller, Work& work, Stream* stream, std::function<void()>* leftToJob) {
  if (!work.hasOldBytes) return Status::Done;
  const std::vector<OldBytes> foreign = findOldBytes(work, Mode::Overwrite);
  if (stream) clearOnStream(foreign, *stream);
  const EventPtr job = stream ? nullptr : clearSoon(foreign);
  for (const auto& [operand, range] : foreign) operand->vector->extras().cleared[operand->device].add(range);
  if (caller.blockOn(job)) return Status::Busy;

  // Only `each` kernels patch. Without a stream, the thread that runs them does the clearing.
  const std::vector<OldBytes> damaged = findOldBytes(work, Mode::Patch);
  // The driver may still refuse the launch, and then the other mirrors have what was there.
  for (const auto& [operand, range] : damaged) {
    const DeviceMask others = ~maskOf(operand->device);
    operand->vector->extents.update(range, [&](Range, Extent& extent) {
      if (extent.valid & others) extent.valid &= others;
    });
  }
  if (stream) {
    clearOnStream(damaged, *stream);
  } else if (leftToJob) {
    *leftToJob = clearing(damaged);
  } else {
    clearing(damaged)();
  }
  return Status::Done;
}

}  // namespace uvec
