// The driver keeps a current context and a stream capture mode for each thread. On a JavaScript thread both belong to
// other libraries too, so each call into the addon puts them back as it found them.
#pragma once

#include "driver/api.h"
#include "platform/basics.h"

namespace uvec {

// Call this before any use of a GPU. It puts the thread in the relaxed capture mode: while another library captures
// a graph, on any thread, the driver would otherwise refuse our calls and invalidate that capture.
void enterDriver(const cu::Driver& driver);

// Calls `enterDriver`, and makes the context current.
cu::Result makeCurrent(const cu::Driver& driver, cu::Context context);

// The context that the DriverScope will leave current. It starts as the one that was current before, and may be set.
// If it is null, whichever the addon used last stays current.
cu::Context& contextAfterScope(const cu::Driver& driver);

// Restores the context and the capture mode when it ends. The addon's own threads need none.
class DriverScope : Immovable {
 public:
  ~DriverScope() { restore(); }
  static void restore();
};

}  // namespace uvec
