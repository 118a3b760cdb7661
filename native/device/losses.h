// Which GPUs have been lost, for `deviceStatus` and `onDeviceLost`.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "platform/basics.h"

namespace uvec {

struct Loss {
  int device;
  std::string message;
};

// Does nothing if the device is known to be lost already.
void recordLoss(Loss loss);
bool isLost(int device);
// Clears the loss of an emulated device that has been reset.
void forgetLoss(int device);

// Hears of every loss that is recorded while it lives.
class LossListener : Immovable {
 public:
  // `notify` is called once for each loss, on any thread.
  explicit LossListener(std::function<void()> notify);
  ~LossListener();

  // Returns the oldest loss that this listener has not returned yet.
  std::optional<Loss> next();

 private:
  std::list<std::function<void()>>::iterator entry_;
  size_t given_;
};

}  // namespace uvec
