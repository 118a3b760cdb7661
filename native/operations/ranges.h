// Copying a batch of ranges, between two vectors or between raw addresses.
#pragma once

#include "operations/operations.h"

namespace uvec {

struct RangeBatch {
  size_t count;
  size_t elementBytes;
  bool checkOverlap;
  bool checkOnly;      // gives the verdict and copies nothing; the plans need a reset afterwards
  size_t earlierUses;  // of the same verdict and plans, which need no reset after a batch that was not refused
};

// The operands are a RangeVerdict; two RangePlans and room for a list; the source begins, target begins and lengths;
// and the source and the target, without which the begins are addresses. Nothing is copied unless the verdict is clean,
// and it is ready before the copy is. The host itself copies between the addresses of an emulated GPU, so the caller
// first waits for its work there.
Status copyRanges(Caller& caller, int device, std::vector<Operand> operands, RangeBatch batch, bool background);

}  // namespace uvec
