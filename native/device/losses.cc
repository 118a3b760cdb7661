#include "device/losses.h"

#include <array>
#include <atomic>
#include <vector>

namespace uvec {
namespace {

struct Losses {
  std::mutex mutex;
  std::array<std::atomic<bool>, kDeviceCount> lost{};
  std::vector<Loss> history;
  std::list<std::function<void()>> listeners;
};

}  // namespace

void recordLoss(Loss loss) {
  const Locked<Losses> losses;
  if (losses->lost[loss.device].exchange(true)) return;
  losses->history.push_back(std::move(loss));
  for (const auto& notify : losses->listeners) notify();
}

bool isLost(int device) { return immortal<Losses>().lost[device]; }

void forgetLoss(int device) { immortal<Losses>().lost[device] = false; }

LossListener::LossListener(std::function<void()> notify) {
  const Locked<Losses> losses;
  entry_ = losses->listeners.insert(losses->listeners.end(), std::move(notify));
  given_ = losses->history.size();
}

LossListener::~LossListener() {
  const Locked<Losses> losses;
  losses->listeners.erase(entry_);
}

std::optional<Loss> LossListener::next() {
  const Locked<Losses> losses;
  return given_ < losses->history.size() ? std::optional(losses->history[given_++]) : std::nullopt;
}

}  // namespace uvec
