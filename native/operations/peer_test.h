// On some boards a copy between two GPUs reports success and delivers nothing, because of an IOMMU or of PCIe access
// control. So each direction between two GPUs is tried once before any data is trusted to it.
#pragma once

#include "device/caller.h"

namespace uvec {

enum class PeerCopies { Work, Fail, BeingTested };

// While the two GPUs are being tested, the job is added to `blockers`.
PeerCopies testPeerCopies(Gpu& from, Gpu& to, Events& blockers);

// Makes the tests run again, after the settings of an emulated device have changed.
void forgetPeerTests();

}  // namespace uvec
