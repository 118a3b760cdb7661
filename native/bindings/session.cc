#include "bindings/session.h"

#include <cstdlib>
#include <utility>

namespace uvec {
namespace {

// Any of these calls fails while the thread is being terminated, and then there is nobody to tell.
void deliver(napi_env env, napi_value onEnded, void*, void* key) {
  napi_value argument = nullptr;
  if (!env || napi_create_double(env, static_cast<double>(toAddress(key)), &argument) != napi_ok) return;
  // What a user's listener throws is an uncaught exception, as in any callback. Node would drop it.
  napi_value thrown = nullptr;
  bool pending = false;
  if (napi_call_function(env, argument, onEnded, 1, &argument, nullptr) != napi_ok &&
      napi_is_exception_pending(env, &pending) == napi_ok && pending &&
      napi_get_and_clear_last_exception(env, &thrown) == napi_ok) {
    napi_fatal_exception(env, thrown);
  }
}

}  // namespace

Napi::Error makeJavaScriptError(Napi::Function makeError, const Error& error) {
  const Napi::Env env = makeError.Env();
  return {env, makeError({Napi::String::New(env, error.code), Napi::String::New(env, error.what()),
                          Napi::Number::New(env, error.crowdedDevice)})};
}

Session::Session(Napi::Env environment, int nodeThreadId, Napi::Function makeError, Napi::Function onEnded)
    : env(environment),
      exitWatch(nodeThreadId == 0),
      membership(*this, nodeThreadId, refreshKeptMirror),
      makeError_(Napi::Persistent(makeError)) {
  if (napi_create_threadsafe_function(env, onEnded, nullptr, Napi::String::New(env, "uvec"), 0, 1, nullptr, nullptr,
                                      nullptr, deliver, &mailbox_->function) != napi_ok) {
    throw Napi::Error::New(env);
  }
  keepLoopAlive(false);
}

Session::~Session() {
  for (const auto& [key, entry] : watches_) entry->cancelled = true;
  Lock lock(mailbox_->mutex);
  mailbox_->function = nullptr;  // Node's own cleanup hook, which runs after ours, destroys it
}

Napi::Error Session::toJavaScript(const Error& error) const { return makeJavaScriptError(makeError_.Value(), error); }

std::function<void()> Session::messenger(size_t key) const {
  return [mailbox = mailbox_, key] {
    Lock lock(mailbox->mutex);
    if (mailbox->function) napi_call_threadsafe_function(mailbox->function, toPointer(key), napi_tsfn_nonblocking);
  };
}

void Session::watchBlockers(size_t key) { watches_[key] = watch(std::exchange(blockers, {}), true, messenger(key)); }

void Session::unwatch(size_t key) {
  if (const auto node = watches_.extract(key)) node.mapped()->cancelled = true;
}

void Session::keepLoopAlive(bool alive) {
  (alive ? napi_ref_threadsafe_function : napi_unref_threadsafe_function)(env, mailbox_->function);
}

void Session::reportCharge() {
  const int64_t change = *charge - reportedCharge_;
  if (std::abs(change) < static_cast<int64_t>(MiB)) return;
  reportedCharge_ += change;
  int64_t total = 0;
  napi_adjust_external_memory(env, change, &total);
}

}  // namespace uvec
