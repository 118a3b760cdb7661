// The host implementations of the built-in kernels. The host runs them in place of the CUDA code, and so does the
// emulator. Each registers itself under the name of its kernel, at namespace scope:
//
//   const bool kIotaRegistered = HostKernel::add<IotaParams, hostIota>("uvec_iota");
#pragma once

#include <cstring>
#include <string_view>

namespace uvec {

struct HostKernel {
  enum Kind { kWithCudaForm, kOnlyOnHost, kOnCallingThread };

  template <class Params, void (*implementation)(const Params&)>
  static bool add(std::string_view kernelName, Kind ofKind = kWithCudaForm) {
    return add({kernelName, ofKind, sizeof(Params), [](const void* bytes) {
                  Params params;
                  std::memcpy(&params, bytes, sizeof params);
                  implementation(params);
                }});
  }
  static bool add(HostKernel kernel);

  // Null if there is none of that name.
  static const HostKernel* find(std::string_view kernelName);

  // Throws ARGUMENT if there is none.
  static const HostKernel* byId(size_t id);

  std::string_view name;
  Kind kind;
  size_t paramBytes;
  void (*run)(const void* params);
  size_t id = 0;  // from 1
};

}  // namespace uvec
