#include "driver/thread_state.h"

#include <array>

namespace uvec {
namespace {

struct EnteredDriver {
  const cu::Driver* driver;  // null for an unused entry
  int captureMode;           // the one to put back
  cu::Context current, afterScope;
};

// The real driver and the emulator, in the order of their first use.
constinit thread_local std::array<EnteredDriver, 2> entered{};

EnteredDriver& stateOf(const cu::Driver& driver) {
  EnteredDriver& state = entered[entered[0].driver && entered[0].driver != &driver];
  if (state.driver) return state;
  state = {&driver, cu::kCaptureRelaxed, nullptr, nullptr};
  driver.ThreadExchangeStreamCaptureMode(&state.captureMode);
  driver.CtxGetCurrent(&state.current);
  state.afterScope = state.current;
  return state;
}

}  // namespace

void enterDriver(const cu::Driver& driver) { stateOf(driver); }

cu::Result makeCurrent(const cu::Driver& driver, cu::Context context) {
  EnteredDriver& state = stateOf(driver);
  if (state.current == context) return cu::kSuccess;
  const cu::Result result = driver.CtxSetCurrent(context);
  if (result == cu::kSuccess) state.current = context;
  return result;
}

cu::Context& contextAfterScope(const cu::Driver& driver) { return stateOf(driver).afterScope; }

void DriverScope::restore() {
  for (EnteredDriver& state : entered) {
    if (!state.driver) return;
    if (state.afterScope && state.afterScope != state.current) state.driver->CtxSetCurrent(state.afterScope);
    state.driver->ThreadExchangeStreamCaptureMode(&state.captureMode);
    state.driver = nullptr;
  }
}

}  // namespace uvec
