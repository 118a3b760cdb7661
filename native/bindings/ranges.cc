// The binding for batches of ranges.
#include "operations/ranges.h"

#include "bindings/bind.h"

namespace uvec {
namespace {

Status copyBatch(Session& session, DeviceNumber device, Numbers operands, size_t count, size_t ranges,
                 size_t elementBytes, bool checkOverlap, bool checkOnly, size_t earlierUses, bool background) {
  return copyRanges(session, device, toOperands(operands, count, device),
                    {ranges, elementBytes, checkOverlap, checkOnly, earlierUses}, background);
}

}  // namespace

void exportRanges(Exports& exports) { exports.operation<copyBatch>("operations", "copyRanges"); }

}  // namespace uvec
