// The part of Vector that is about memory which is shared with other processes.
#include "platform/error.h"
#include "residency/vector.h"

namespace uvec {

void Vector::adoptBorrowed(std::shared_ptr<Allocation> allocation, size_t offset) {
  // The collector cannot free it, and so need not hear of it.
  charge_ = {std::shared_ptr<void>(), &immortal<std::atomic<int64_t>>()};
  extents.update({0, capacity_}, [&](Range, Extent& extent) { extent.valid = maskOf(allocation->device); });
  addMirror({std::move(allocation), offset});
  publish();
}

bool Vector::hasMirrorFrom(Memory::Origin origin) const {
  return std::ranges::find(mirrors_, origin, &Mirror::origin) != mirrors_.end();
}

bool Vector::isCutOff(Range range, std::optional<int> device) const {
  return std::ranges::any_of(mirrors_, [&](const Mirror& each) {
    const ExportableMemory* memory = each.exportable();
    return memory && device.value_or(each.device()) == each.device() && memory->cutOff.overlaps(range);
  });
}

bool Vector::needsMove() const {
  const auto couldBeExportable = [](const Mirror& each) {
    const Gpu* gpu = each.allocation->memory().gpu;
    return !each.canBeLent() && (!gpu || gpu->canShare);
  };
  return isCutOff(kEverything) || (publications > 0 && std::ranges::any_of(mirrors_, couldBeExportable));
}

void Vector::failUntilMoved() const {
  Error error("ARGUMENT", "another process may still use this memory. Write the vector in a call of its own first.");
  error.vectorToMove = id;
  throw error;
}

}  // namespace uvec
