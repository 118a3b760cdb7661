#include "operations/repeated_launches.h"

namespace uvec {
namespace {

constexpr size_t kEntries = 128, kMostLaunches = 32;
// Building a graph takes about as long as it saves in so many runs.
constexpr size_t kRunsBeforeGraph = 64;

}  // namespace

BuiltGraph* RepeatedLaunches::note(const Stream& stream, std::span<const Launch> launches) {
  if (launches.size() > kMostLaunches) return nullptr;
  const auto add = [&](const auto& value) { text_.append(reinterpret_cast<const char*>(&value), sizeof value); };
  text_.clear();
  add(&stream);  // the runs of one graph never overlap, which those on two streams may
  for (const Launch& each : launches) {
    const auto& [grid, block, sharedBytes, cooperative] = each.shape;
    add(std::array<uint64_t, 2>{toAddress(each.function), each.kernel});
    add(std::array{grid[0], grid[1], grid[2], block[0], block[1], block[2], sharedBytes, unsigned{cooperative}});
    text_.append(reinterpret_cast<const char*>(each.arguments.data()), each.arguments.size());
  }
  entries_.resize(kEntries);
  Entry& entry = *(last_ = &entries_[std::hash<std::string>()(text_) % kEntries]);
  // Other launches wear an entry down before they replace it.
  if (entry.text != text_) {
    if (entry.count > 0 && --entry.count > 0) return nullptr;
    entry.text = text_;
    entry.built = {};
  }
  entry.count = std::min(entry.count + 1, kRunsBeforeGraph);
  return entry.built.graph || entry.count == kRunsBeforeGraph ? &entry.built : nullptr;
}

void RepeatedLaunches::forgetLast() { *last_ = {}; }

}  // namespace uvec
