// What a session holds for uvec/ipc, each under a key that JavaScript has chosen.
#pragma once

#include <unordered_map>

#include "bindings/poll.h"
#include "operations/loan.h"
#include "platform/error.h"
#include "platform/unix_socket.h"

namespace uvec {

template <class Socket>
struct Polled {
  template <class Argument>
  Polled(napi_env env, Argument&& argument, std::function<void()> onReady)
      : socket(std::forward<Argument>(argument)), poll(env, socket.descriptor(), std::move(onReady)) {}

  Socket socket;
  Poll poll;
};

// Has V8 count a connection as a large object, so that peers which are dropped without being closed are collected long
// before they use up the descriptors or a server's connections.
class ConnectionWeight : Immovable {
 public:
  explicit ConnectionWeight(napi_env env) : env_(env) { adjust(kBytes); }
  ~ConnectionWeight() { adjust(-kBytes); }

 private:
  static constexpr int64_t kBytes = MiB;

  void adjust(int64_t change) {
    int64_t total = 0;
    napi_adjust_external_memory(env_, change, &total);
  }

  const napi_env env_;
};

template <class Value>
struct Keyed : std::unordered_map<size_t, Value> {
  Value& operator()(size_t key) {
    const auto found = this->find(key);
    if (found == this->end()) fail("DISCONNECTED", "the connection has been closed.");
    return found->second;
  }
};

struct IpcState {
  Keyed<Publication> publications;
  Keyed<Polled<Listener>> listeners;
  Keyed<Polled<Connection>> connections;
  Keyed<ConnectionWeight> weights;
  Keyed<Import> imports;
  Keyed<std::unique_ptr<Loan>> loans;
};

}  // namespace uvec
