// Built-in kernels that most programs never need, and that a GPU therefore loads when one of them is first used.
#pragma once

#include <map>

#include "device/caller.h"

namespace uvec {

class Module : Immovable {
 public:
  // `ptx` is a string literal. Null, and the caller is blocked, while the GPU starts or the module loads.
  static const Module* use(Caller& caller, int device, const char* ptx);

  cu::Function function(std::string_view name) const;

 private:
  void load(Gpu& gpu, std::string_view ptx);

  EventPtr loading_;
  std::map<std::string, cu::Function, std::less<>> functions_;
};

}  // namespace uvec
