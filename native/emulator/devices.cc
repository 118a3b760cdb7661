// The emulated devices, their settings and their contexts.
#include "emulator/state.h"

namespace uvec::emulator {
namespace {

struct Devices {
  Devices() {
    for (int ordinal = 0; ordinal < kEmulatedCount; ++ordinal) primary[ordinal] = &contexts.emplace_back(ordinal);
  }

  std::mutex mutex;
  std::deque<Context> contexts;
  std::array<Context*, kEmulatedCount> primary;
  std::array<Settings, kEmulatedCount> settings;
};

thread_local bool selfTesting = false;

cu::Result getErrorName(cu::Result result, const char** name) {
#define X(ours, value, official)                                             \
  if (result == value && std::string_view(#official).starts_with("CUDA_")) { \
    *name = #official;                                                       \
    return cu::kSuccess;                                                     \
  }
  UVEC_DRIVER_CONSTANTS(X)
#undef X
  return cu::kInvalidValue;
}

}  // namespace

// Only the real driver is initialised and listed, so the functions for that stay null.
void addDeviceFunctions(cu::Driver& table) {
  table.GetErrorName = getErrorName;
  table.DeviceGetCount = [](int* count) { return answer(count, kEmulatedCount); };
  table.DeviceGet = [](cu::Device* device, int ordinal) {
    return ordinal >= 0 && ordinal < kEmulatedCount ? answer(device, ordinal) : cu::kInvalidValue;
  };
  table.DeviceTotalMem = [](size_t* bytes, cu::Device device) { return answer(bytes, settings(device).memoryBytes); };
  table.DeviceGetAttribute = [](int* value, int attribute, cu::Device device) {
    if (attribute == cu::kDescriptorsSupported) return answer(value, settings(device).exportsMemory);
    // The last device is like an old GPU, so that tests cover allocation without pools and virtual memory too.
    const bool isRecent = attribute == cu::kPoolsSupported || attribute == cu::kVirtualMemorySupported;
    return answer(value, isRecent ? device != kEmulatedCount - 1 : 1);
  };
  table.DeviceCanAccessPeer = [](int* can, cu::Device device, cu::Device peer) { return answer(can, device != peer); };
  table.DevicePrimaryCtxRetain = [](cu::Context* context, cu::Device device) {
    return answer(context, reinterpret_cast<cu::Context>(&primaryContext(device)));
  };
  table.CtxSetCurrent = [](cu::Context context) { return answer(&currentContext(), &from(context)); };
  table.CtxGetCurrent = [](cu::Context* context) {
    return answer(context, reinterpret_cast<cu::Context>(currentContext()));
  };
}

const cu::Driver& driver() {
  static const cu::Driver table = [] {
    cu::Driver filled{};
    addDeviceFunctions(filled);
    addCaptureFunctions(filled);
    addStreamFunctions(filled);
    addMemoryFunctions(filled);
    addVirtualMemoryFunctions(filled);
    addKernelFunctions(filled);
    return filled;
  }();
  return table;
}

Context& primaryContext(int ordinal) {
  const Locked<Devices> devices;
  return *devices->primary[ordinal];
}

Context*& currentContext() {
  thread_local Context* current = nullptr;
  return current;
}

cu::Result checkCurrent(const Context* needed) {
  const Context* current = currentContext();
  return !current || (needed && needed != current) ? cu::kInvalidContext : current->status();
}

Settings settings(int ordinal) {
  const Locked<Devices> devices;
  return devices->settings[ordinal];
}

size_t addressBytes(int ordinal) { return settings(ordinal).addressBytes; }

double copyDelayMs(int ordinal) { return selfTesting ? 0 : settings(ordinal).copyDelayMs; }

SelfTest::SelfTest() { selfTesting = true; }

SelfTest::~SelfTest() { selfTesting = false; }

cu::Context createContext(int ordinal) {
  const Locked<Devices> devices;
  return reinterpret_cast<cu::Context>(&devices->contexts.emplace_back(ordinal));
}

void configure(int ordinal, const Changes& changes) {
  const Locked<Devices> devices;
  Settings& current = devices->settings[ordinal];
  current.memoryBytes = changes.memoryBytes.value_or(current.memoryBytes);
  current.addressBytes = changes.addressBytes.value_or(current.addressBytes);
  current.copyDelayMs = changes.copyDelayMs.value_or(current.copyDelayMs);
  current.kernelDelayMs = changes.kernelDelayMs.value_or(current.kernelDelayMs);
  current.dropsPeerCopies = changes.dropsPeerCopies.value_or(current.dropsPeerCopies);
  current.exportsMemory = changes.exportsMemory.value_or(current.exportsMemory);
}

void failNext(int ordinal, Fault fault, size_t after) {
  const Locked<Devices> devices;
  ComingFaults& coming = devices->settings[ordinal].faults[static_cast<int>(fault)];
  coming = {coming.count + 1, after};
}

bool takeFault(int ordinal, Fault fault) {
  const Locked<Devices> devices;
  ComingFaults& coming = devices->settings[ordinal].faults[static_cast<int>(fault)];
  if (coming.count == 0 || selfTesting) return false;
  const bool due = coming.after == 0;
  --(due ? coming.count : coming.after);
  return due;
}

void lose(int ordinal, cu::Result error) {
  Context& context = primaryContext(ordinal);
  std::unique_lock stopped(context.running);
  context.lostBy = error;
}

void reset(int ordinal) {
  Locked<Devices> devices;
  devices->settings[ordinal] = {};
  if (devices->primary[ordinal]->lost()) devices->primary[ordinal] = &devices->contexts.emplace_back(ordinal);
  devices.unlock();
  hurryStreams(ordinal);
}

}  // namespace uvec::emulator
