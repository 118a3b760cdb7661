#include "kernels/each/program.h"

#include <map>

#include "platform/basics.h"
#include "platform/error.h"
#include "platform/processor.h"

namespace uvec::each {
namespace {

constexpr size_t kMostRegisterBytes = 64 * MiB, kMostLocalBytes = 256 * KiB, kMostArgumentBytes = 4 * KiB,
                 kMostElementBytes = 2 * MiB, kLargestCopy = 2 * MiB;

struct Entry {
  Handler run;
  int32_t detail;
};
using Entries = std::map<std::string, Entry, std::less<>>;

struct Catalogues {
  std::mutex mutex;
  std::map<const InstructionSet*, Entries> bySet;
};

const Entries& entriesOf(const InstructionSet& set) {
  const Locked<Catalogues> catalogues;
  if (const auto found = catalogues->bySet.find(&set); found != catalogues->bySet.end()) return found->second;
  Entries entries;
  const auto add = [](Catalogue& all, const char* name, const char* type, const char* letters, Handler run,
                      int32_t detail) {
    (*static_cast<Entries*>(all.context))[std::string(name) + (*type ? "." : "") + type + ":" + letters] = {run,
                                                                                                            detail};
  };
  Catalogue catalogue{add, &entries};
  set.list(catalogue);
  return catalogues->bySet[&set] = std::move(entries);
}

void require(bool holds, const char* problem) {
  if (!holds) fail("ARGUMENT", "the bytecode is malformed: ", problem, ".");
}

void verifyMemories(const Bytecode& bytecode) {
  const size_t arguments = bytecode.argumentBytes;
  require(arguments >= 8 && arguments <= kMostArgumentBytes, "its arguments have the wrong size");
  size_t localBytes = 0;
  for (const auto& [space, place, elementBytes, length, reduction, contents, isWritten] : bytecode.memories) {
    using enum MemoryDeclaration::Space;
    const bool isVector = space == Global || space == Private;
    require(elementBytes - 1 < (isVector ? kMostElementBytes : 8) && length <= kMostLocalBytes,
            "a memory is too large");
    require(space != Private || elementBytes % reduction.collectedBytes == 0, "a private memory has the wrong size");
    if (space == Constant) {
      require(contents.size() == length * elementBytes, "a constant memory has the wrong size");
    } else if (space == Local || space == Shared) {
      localBytes += roundUp(length * elementBytes + 1, 8);
      require(localBytes <= kMostLocalBytes, "the local arrays are too large");
    } else {
      const size_t bytes = isVector ? 16 : length * elementBytes;
      require(place <= arguments && bytes <= arguments - place, "a memory lies outside the arguments");
    }
  }
}

int32_t verifiedOperand(Bytecode& bytecode, char letter, int32_t operand) {
  const size_t index = static_cast<uint32_t>(operand);
  if (letter == 'i' || letter == 't') return operand;
  if (letter == 'm' || letter == 'M') {
    require(index < bytecode.memories.size(), "there is no such memory");
    using enum MemoryDeclaration::Space;
    const auto space = bytecode.memories[index].space;
    require(letter == 'm' || (space != Param && space != Constant), "it writes an argument");
    bytecode.memories[index].isWritten |= letter == 'M';
    return operand;
  }
  const size_t bytes = letter == 's' ? 8 : kMostLanes * (letter == 'w' ? 4 : 8);
  require(index % (letter == 's' ? 8 : 64) == 0 && index + bytes <= bytecode.registerBytes,
          "a register is out of place");
  return operand + static_cast<int32_t>(sizeof(Frame));
}

Code verified(Bytecode& bytecode, const InstructionSet& set) {
  const Entries& entries = entriesOf(set);
  std::vector<Entries::const_iterator> named;
  for (const std::string& name : bytecode.names) {
    named.push_back(entries.find(name));
    if (named.back() == entries.end()) fail("ARGUMENT", "the bytecode is malformed: it has no instruction ", name, ".");
  }
  Code code{&set, {}};
  size_t farthest = 0;
  bool hasEnded = false;
  for (std::span words(bytecode.code); !words.empty();) {
    require(static_cast<uint32_t>(words[0]) < named.size(), "an instruction has no name");
    const auto& [name, entry] = *named[words[0]];
    const std::string_view letters = std::string_view(name).substr(name.find(':') + 1);
    require(letters.size() < words.size(), "it ends within an instruction");
    const size_t position = code.instructions.size();
    Instruction& instruction = code.instructions.emplace_back(Instruction{entry.run, {}, entry.detail});
    for (size_t at = 0; at < letters.size(); ++at) {
      instruction.operands[at] = verifiedOperand(bytecode, letters[at], words[1 + at]);
      if (letters[at] != 't') continue;
      const size_t target = static_cast<uint32_t>(words[1 + at]);
      require(code.entry > 0 && target >= code.entry && (target > position || name == "repeat:t"),
              "a jump goes backwards");
      farthest = std::max(farthest, target);
      instruction.operands[at] = static_cast<int32_t>(target - position);
    }
    hasEnded = name == "end:" && code.entry > 0;
    if (name == "end:" && code.entry == 0) code.entry = position + 1;
    words = words.subspan(1 + letters.size());
  }
  require(hasEnded && farthest < code.instructions.size(), "it runs past its end");
  return code;
}

}  // namespace

std::span<const InstructionSet* const> instructionSets() {
#if defined(__x86_64__)
  static const InstructionSet* const all[] = {&kOneLane, &kBaseline, &kAvx2, &kAvx512};
  return std::span(all).first(2 + static_cast<size_t>(highestVectorLevel()));
#else
  static const InstructionSet* const all[] = {&kOneLane, &kBaseline};
  return all;
#endif
}

std::shared_ptr<HostKernel> loadProgram(Bytecode bytecode, const InstructionSet& set) {
  require(bytecode.registerBytes >= kReservedRegisterBytes && bytecode.registerBytes <= kMostRegisterBytes,
          "it has too many registers");
  verifyMemories(bytecode);
  auto program = std::make_shared<Program>();
  program->hasLoop = std::ranges::count(bytecode.names, "repeat:t") > 0;
  program->hasCopies =
      std::ranges::count(bytecode.memories, MemoryDeclaration::Space::Private, &MemoryDeclaration::space) > 0;
  program->batched = verified(bytecode, bytecode.isSequential ? kOneLane : set);
  if (program->hasLoop && !bytecode.hasGroups) program->single = verified(bytecode, kOneLane);
  bytecode.code = {};
  bytecode.names = {};
  program->source = std::move(bytecode);

  auto kernel = std::make_shared<HostKernel>(
      "each", HostKernel::kOnlyOnHost, program->source.argumentBytes,
      [program](const void* arguments) { runProgram(*program, static_cast<const std::byte*>(arguments)); });
  for (const MemoryDeclaration& memory : program->source.memories) {
    if (memory.space == MemoryDeclaration::Space::Global) kernel->spans.push_back({memory.place, memory.elementBytes});
    if (const Reduction& reduction = memory.reduction; memory.space == MemoryDeclaration::Space::Private)
      kernel->spans.push_back({memory.place, memory.elementBytes / reduction.collectedBytes * reduction.elementBytes,
                               kLargestCopy / memory.elementBytes});
  }
  return kernel;
}

}  // namespace uvec::each
