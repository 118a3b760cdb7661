// Copies between two devices.
#pragma once

#include "residency/work.h"

namespace uvec {

enum class CopyPurpose {
  Background,
  // The caller's next work needs all of the range, and so loses nothing if the copy is in its way.
  NextWork,
  // The caller cannot wait, and will not ask again. If anything is in the way, a job makes the copy once that has
  // ended.
  KeepOn,
};

// The operands are the target and the source, with parts of the same sizes.
Status copyBetweenDevices(Caller& caller, Work& work, CopyPurpose purpose = CopyPurpose::Background);

}  // namespace uvec
