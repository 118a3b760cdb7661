// Watches a descriptor on the thread's own event loop, which a thread of the addon could reach only much later.
#pragma once

#include <napi.h>

#include <functional>

#include "platform/basics.h"

namespace uvec {

// A Poll does not keep the loop alive. It must end before its descriptor is closed, and before its environment ends.
class Poll : Immovable {
 public:
  // `onReady` may destroy this.
  Poll(napi_env env, int descriptor, std::function<void()> onReady);
  ~Poll();

  void watch(bool reading, bool writing);

 private:
  struct Handle;
  Handle* handle_;  // libuv frees it later
};

}  // namespace uvec
