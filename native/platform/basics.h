// Device numbers, byte ranges and other definitions that every layer uses.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>

namespace uvec {

// Devices are numbered as in src/device/devices.ts: the host, the emulated GPUs, the real ones.
constexpr int kNoDevice = -1;
constexpr int kHost = 0;
constexpr int kFirstEmulated = 1;
constexpr int kEmulatedCount = 4;
constexpr int kFirstCuda = kFirstEmulated + kEmulatedCount;
constexpr int kDeviceCount = kFirstCuda + 16;

using DeviceMask = uint32_t;
constexpr DeviceMask maskOf(int device) { return DeviceMask{1} << device; }
constexpr bool isEmulated(int device) { return device >= kFirstEmulated && device < kFirstCuda; }

inline std::string deviceName(int device) {
  if (device == kHost) return "cpu";
  return isEmulated(device) ? "emu:" + std::to_string(device - kFirstEmulated)
                            : "cuda:" + std::to_string(device - kFirstCuda);
}

struct Range {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  bool empty() const { return begin == end; }
  bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
  Range upTo(size_t limit) const { return {std::min({begin, end, limit}), std::min(end, limit)}; }
  // What it shares with a range that it overlaps.
  Range within(Range other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
  Range shifted(size_t offset) const { return {begin + offset, end + offset}; }

  bool operator==(const Range&) const = default;
};

// In ascending order, and apart. Only one that is alone may be empty.
using Ranges = std::span<const Range>;

constexpr size_t KiB = 1024;
constexpr size_t MiB = 1024 * KiB;
constexpr size_t GiB = 1024 * MiB;

constexpr size_t divideUp(size_t value, size_t unit) { return (value + unit - 1) / unit; }
constexpr size_t roundUp(size_t value, size_t unit) { return divideUp(value, unit) * unit; }
constexpr size_t roundDown(size_t value, size_t unit) { return value / unit * unit; }

template <class T = std::byte>
T* toPointer(uint64_t address) {
  return reinterpret_cast<T*>(address);
}
inline uint64_t toAddress(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

using Lock = std::unique_lock<std::mutex>;

// The process's one T. It is never destroyed: the addon's threads may still run while the process exits.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

// Holds the `mutex` of the process's one T, and gives access to that T.
template <class T>
class Locked : public Lock {
 public:
  explicit Locked(T& shared = immortal<T>()) : Lock(shared.mutex), shared_(&shared) {}
  T* operator->() const { return shared_; }

 private:
  T* shared_;
};

// A base for whatever owns a resource or is pointed to.
struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
};

}  // namespace uvec
