// Kernels that the host runs, and the emulator too: the twins of the built-in CUDA kernels, and compiled `each`
// kernels. Each twin registers itself under the name of its kernel, at namespace scope:
//
//   const bool kIotaRegistered = HostKernel::add<IotaParams, hostIota>("uvec_iota");
#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

namespace uvec {

// Only a compiled one is held by shared pointers. Work that is queued keeps it alive with them.
struct HostKernel : std::enable_shared_from_this<HostKernel> {
  enum Kind { kWithCudaForm, kOnlyOnHost, kOnCallingThread };

  // An address and a number of elements among the arguments, which a launch has to vouch for.
  struct Span {
    size_t offset, elementBytes, mostElements = SIZE_MAX;
  };

  HostKernel(std::string_view kernelName, Kind ofKind, size_t bytes, std::function<void(const void*)> implementation)
      : name(kernelName), kind(ofKind), paramBytes(bytes), run(std::move(implementation)) {}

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
  std::function<void(const void* params)> run;
  std::vector<Span> spans;
  size_t id = 0;  // from 1
};

// A compiled kernel throws this when it has been told to stop.
struct Stopped {};

// Decides when the compiled kernels of one submission are to stop, which they ask about once in a millisecond.
class Supervisor : public std::enable_shared_from_this<Supervisor> {
 public:
  // Makes it that of the kernels which this thread runs or queues, for as long as the scope lasts.
  class Scope {
   public:
    explicit Scope(Supervisor* supervisor) : outer_(std::exchange(current, supervisor)) {}
    Scope(const Scope&) = delete;
    ~Scope() { current = outer_; }

   private:
    Supervisor* outer_;
  };

  virtual ~Supervisor() = default;
  virtual bool mustStop() = 0;
  // For queued work. It is called before the work counts as ended.
  virtual void onStopped() {}

  // Runs queued work under a supervisor, which may be null.
  static void runQueued(Supervisor* supervisor, const std::function<void()>& work);

  static inline thread_local Supervisor* current = nullptr;
};

}  // namespace uvec
