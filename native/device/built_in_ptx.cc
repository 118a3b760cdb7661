#include "device/built_in_ptx.h"

#include <list>

#include "platform/crc.h"
#include "platform/error.h"
#include "platform/files.h"

namespace uvec {
namespace {

struct PtxFile {
  const char* path;
  uint32_t crc;
};

constexpr PtxFile kPtxFiles[] = {
#include "kernels/generated/ptx_files.inc"
};

constexpr std::string_view kEntry = ".visible .entry ";

struct KernelFolder {
  std::mutex mutex;
  std::string path;
};

// Another version's kernel may take other arguments, as after an upgrade under a running program.
std::string readPtx(const PtxFile& file) {
  const std::string path = concat(Locked<KernelFolder>()->path, file.path);
  auto text = readWholeFile(path);
  if (!text) {
    const std::string cause = describeFileError(lastFileError());
    fail("DRIVER", "the built-in kernels in ", path, " cannot be read: ", cause,
         ". Keep all of uvec's folder in place.");
  }
  if (extendCrc(0, std::as_bytes(std::span(*text))) != file.crc)
    fail("DRIVER", path, " is not from the addon's version of uvec. Restart the program, or install uvec again.");
  return std::move(*text);
}

struct AllPtx {
  AllPtx() {
    for (const PtxFile& file : kPtxFiles) {
      const std::string& text = texts.emplace_back(readPtx(file));
      for (const auto& [name, entry] : kernelsIn(text)) byKernel.emplace(name, BuiltInPtx{text, entry});
    }
  }

  std::list<std::string> texts;
  std::map<std::string_view, BuiltInPtx> byKernel;
};

}  // namespace

void setKernelFolder(std::string folder) {
  if (const Locked<KernelFolder> known; known->path.empty()) known->path = std::move(folder);
}

std::string BuiltInPtx::alone() const { return std::string(file.substr(0, file.find(kEntry))).append(entry); }

const BuiltInPtx& ptxOfBuiltIn(std::string_view kernel) {
  const auto& all = immortal<AllPtx>().byKernel;
  const auto found = all.find(kernel);
  if (found == all.end()) failMissingKernel(kernel);
  return found->second;
}

void failMissingKernel(std::string_view kernel) {
  fail("DRIVER", "the built-in kernel ", kernel, " is missing. Run `npm run ptx`, and build the addon again.");
}

std::map<std::string_view, std::string_view> kernelsIn(std::string_view ptx) {
  std::map<std::string_view, std::string_view> kernels;
  for (size_t at = ptx.find(kEntry); at != ptx.npos;) {
    const size_t name = at + kEntry.size(), next = ptx.find(kEntry, name);
    kernels[ptx.substr(name, ptx.find('(', name) - name)] = ptx.substr(at, next - at);
    at = next;
  }
  return kernels;
}

}  // namespace uvec
