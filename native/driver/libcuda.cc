#include "driver/libcuda.h"

#include "platform/cuda_places.h"
#include "platform/error.h"
#include "platform/exit_guard.h"

namespace uvec {
namespace {

// A search by name finds the oldest ABI of each function, and newer versions change signatures.
constexpr int kAbiVersion = 12000;

std::string openDriver(Libcuda& cuda) {
  if (!kDriverLibrary) return "CUDA does not exist for this system. Run the program on Linux or Windows";
  std::string problem;
  cuda.library = openLibrary(kDriverLibrary, problem);
  if (!cuda.library) return concat("no NVIDIA driver was found (", problem, "). Install one, version 525 or later");

  const char* tooOld = "the NVIDIA driver is too old. Install version 525 or later";
  using GetProcAddress = cu::Result (*)(const char*, void**, int, uint64_t, int*);
  const auto getProcAddress = findFunction<GetProcAddress>("cuGetProcAddress_v2", cuda.library);
  if (!getProcAddress) return tooOld;
  void* address = nullptr;
#define X(name, version, ...)                                                                                   \
  if (getProcAddress("cu" #name, &address, kAbiVersion, 0, nullptr) != cu::kSuccess || !address) return tooOld; \
  cuda.driver.name = reinterpret_cast<decltype(cuda.driver.name)>(address);
  UVEC_DRIVER_FUNCTIONS(X)
#undef X

  cuda.driver.DriverGetVersion(&cuda.version);
  cu::Result result = cuda.driver.Init(0);
  if (result == cu::kSuccess) result = cuda.driver.DeviceGetCount(&cuda.deviceCount);
  if (result != cu::kSuccess && result != cu::kNoDevice) {
    return concat("the NVIDIA driver did not start (", errorName(cuda.driver, result), "). Check nvidia-smi");
  }
  if (cuda.deviceCount == 0) return "the NVIDIA driver sees no device. Check nvidia-smi and CUDA_VISIBLE_DEVICES";
  return "";
}

}  // namespace

const Libcuda& libcuda() {
  static const Libcuda* const instance = [] {
    const ExitGuard exit(ExitGuard::kLong);
    auto* cuda = new Libcuda;
    cuda->problem = openDriver(*cuda);
    return cuda;
  }();
  return *instance;
}

std::string errorName(const cu::Driver& driver, cu::Result result) {
  const char* name = nullptr;
  return driver.GetErrorName(result, &name) == cu::kSuccess ? name : concat("CUDA error ", result);
}

}  // namespace uvec
