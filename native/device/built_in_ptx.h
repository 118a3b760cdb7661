// The PTX of the built-in kernels. It lies in the package's files, which the addons of all systems share, and is read
// when the first GPU starts.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace uvec {

// The package's native/kernels. The first call counts.
void setKernelFolder(std::string folder);

// The file that holds a kernel, and the part of it from the kernel's entry to the next one. Both last.
struct BuiltInPtx {
  std::string_view file, entry;

  // The kernel alone, behind what its file declares.
  std::string alone() const;
};

// Throws DRIVER if the kernel is missing, or if the files are not the ones that the addon was built with.
const BuiltInPtx& ptxOfBuiltIn(std::string_view kernel);
[[noreturn]] void failMissingKernel(std::string_view kernel);

// The text of each kernel in a file, by its name.
std::map<std::string_view, std::string_view> kernelsIn(std::string_view ptx);

}  // namespace uvec
