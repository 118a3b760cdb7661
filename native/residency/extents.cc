#include "residency/extents.h"

#include <bit>

namespace uvec {

int Extent::source() const {
  DeviceMask ready = valid;
  for (const Use& use : uses) ready &= use.writes ? ~maskOf(use.device) : ~0u;
  const DeviceMask onGpus = valid & ~maskOf(kHost);
  return std::countr_zero(ready ? ready : onGpus ? onGpus : maskOf(kHost));
}

void Extent::add(Use use) {
  if (!uses.empty() && uses.back() == use && uses.size() == 1) return;
  std::erase_if(uses, [&](const Use& old) {
    if (old.device != use.device) return false;
    return use.writes || (!old.writes && use.event->stream() && old.event->stream() == use.event->stream());
  });
  uses.reserve(3);  // a copy, at both of its ends, and what it was made for
  uses.push_back(std::move(use));
}

ExtentMap::Few ExtentMap::few(size_t end) const {
  if (!byEnd_) return {size_ > 0 ? &whole_ : nullptr};
  Few found{};
  auto at = byEnd_->begin();
  for (size_t count = 0; count < found.size() && at != byEnd_->end(); ++count, ++at) {
    found[count] = &at->second;
    if (at->first >= end) return found;
  }
  return {};
}

size_t ExtentMap::beginOfLast(size_t count, size_t end) const {
  if (!byEnd_) return 0;
  auto at = byEnd_->lower_bound(end);
  for (; count > 0; --count, --at) {
    if (at == byEnd_->begin()) return 0;
  }
  return at->first;
}

void ExtentMap::assign(Range range, const Extent& extent) {
  if (byEnd_) {
    // The first extent keeps what lies before the range, and the last takes in those between.
    const auto first = byEnd_->upper_bound(range.begin), last = byEnd_->lower_bound(range.end);
    if (first != last) byEnd_->erase(std::next(first), last);
  }
  update(range, [&](Range, Extent& old) { old = extent; });
}

void ExtentMap::resize(size_t size) {
  if (size == size_) return;
  if (!byEnd_) expand();
  if (size < size_) {
    Extent last = byEnd_->lower_bound(size)->second;
    byEnd_->erase(byEnd_->lower_bound(size), byEnd_->end());
    (*byEnd_)[size] = std::move(last);
  } else {
    if (byEnd_->rbegin()->second == Extent{}) byEnd_->erase(size_);
    (*byEnd_)[size] = {};
  }
  size_ = size;
}

ExtentMap::Cursor::Cursor(Map& extents, size_t position)
    : map(extents), at(map.upper_bound(position)), before(at == map.begin() ? map.end() : std::prev(at)) {}

void ExtentMap::expand() {
  auto map = std::make_unique<Map>();
  std::swap((*map)[size_], whole_);
  byEnd_ = std::move(map);
}

void ExtentMap::finish(Cursor& cursor) {
  cursor.advance();
  if (cursor.at != byEnd_->end()) cursor.advance();
  if (byEnd_->size() > 1) return;
  whole_ = std::move(byEnd_->begin()->second);
  byEnd_ = nullptr;
}

}  // namespace uvec
