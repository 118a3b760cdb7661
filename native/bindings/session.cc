#include "bindings/session.h"

#include <cstdlib>
#include <utility>

namespace uvec {

// Any of these calls fails while the thread is being terminated, and then there is nobody to tell.
void Session::callOnEnded(size_t key, bool opensScope) const {
  const napi_env environment = env;  // this object may be collected during the call
  napi_value onEnded = nullptr, argument = nullptr;
  if (napi_get_reference_value(environment, onEnded_, &onEnded) != napi_ok || !onEnded) return;
  if (napi_create_double(environment, static_cast<double>(key), &argument) != napi_ok) return;
  const napi_status status = opensScope
                                 ? napi_make_callback(environment, nullptr, onEnded, onEnded, 1, &argument, nullptr)
                                 : napi_call_function(environment, argument, onEnded, 1, &argument, nullptr);
  // What a user's listener throws is an uncaught exception, as in any callback. Node would drop it.
  napi_value thrown = nullptr;
  bool pending = false;
  if (status != napi_ok && napi_is_exception_pending(environment, &pending) == napi_ok && pending &&
      napi_get_and_clear_last_exception(environment, &thrown) == napi_ok) {
    napi_fatal_exception(environment, thrown);
  }
}

void Session::deliver(napi_env env, napi_value, void* mailbox, void* key) {
  const Session* session = env ? (*static_cast<std::shared_ptr<Mailbox>*>(mailbox))->session : nullptr;
  if (session) session->callOnEnded(toAddress(key), false);
}

void Session::callFromLoop(size_t key) const {
  const Napi::HandleScope scope(env);
  callOnEnded(key, true);
}

Napi::Error makeJavaScriptError(Napi::Function makeError, const Error& error) {
  const Napi::Env env = makeError.Env();
  return {env, makeError({Napi::String::New(env, error.code), Napi::String::New(env, error.what()),
                          Napi::Number::New(env, error.fullDevice), Napi::Number::New(env, error.missingBytes),
                          Napi::Number::New(env, error.vectorToMove)})};
}

Session::Session(Napi::Env environment, int nodeThreadId, Napi::Function makeError, Napi::Function onEnded)
    : env(environment),
      exitWatch(nodeThreadId == 0),
      membership(*this, nodeThreadId, refreshKeepOnCopy),
      makeError_(Napi::Weak(makeError)),
      onEnded_(Napi::Weak(onEnded)) {
  auto shared = std::make_unique<std::shared_ptr<Mailbox>>(mailbox_);
  const auto close = [](napi_env, void* data, void*) {
    const std::unique_ptr<std::shared_ptr<Mailbox>> mailbox(static_cast<std::shared_ptr<Mailbox>*>(data));
    Lock lock((*mailbox)->mutex);
    (*mailbox)->function = nullptr;
  };
  if (napi_create_threadsafe_function(env, nullptr, nullptr, Napi::String::New(env, "uvec"), 0, 1, shared.get(), close,
                                      shared.get(), deliver, &mailbox_->function) != napi_ok) {
    throw Napi::Error::New(env);
  }
  std::ignore = shared.release();
  mailbox_->session = this;
  if (nodeThreadId != 0) stopTime = std::make_shared<std::atomic<Clock::time_point>>(Clock::time_point::max());
  napi_unref_threadsafe_function(env, mailbox_->function);
}

Session::~Session() {
  const DriverScope scope;
  // Its launches have returned, so most programs count on their results. Only those that run on for long are stopped.
  if (stopTime) *stopTime = Clock::now() + std::chrono::seconds(1);
  graphs.clear();
  repeatedLaunches.clear();
  ipc_.reset();  // its loans are cut off while their leases still hold
  for (const auto& [key, entry] : watches_) entry->cancelled = true;
  mailbox_->session = nullptr;
  Lock lock(mailbox_->mutex);
  if (mailbox_->function) napi_release_threadsafe_function(std::exchange(mailbox_->function, nullptr), napi_tsfn_abort);
}

// Node refuses any call that could run JavaScript from the moment of `terminate()`.
bool Session::isBeingTerminated() const {
  bool isSame = false;
  const napi_value nothing = env.Null();
  return napi_strict_equals(env, nothing, nothing, &isSame) != napi_ok;
}

void Session::letKernelsFinish() {
  if (stopTime.use_count() > 1) stopTime = std::make_shared<std::atomic<Clock::time_point>>(Clock::time_point::max());
}

Napi::Error Session::toJavaScript(const Error& error) const { return makeJavaScriptError(makeError_.Value(), error); }

std::function<void()> Session::messenger(size_t key) const {
  return [mailbox = mailbox_, key] {
    Lock lock(mailbox->mutex);
    if (mailbox->function) napi_call_threadsafe_function(mailbox->function, toPointer(key), napi_tsfn_nonblocking);
  };
}

double Session::keepBlockers() {
  blockers.swap(recentBlockers_[++busyCalls_ % recentBlockers_.size()]);
  return -static_cast<double>(busyCalls_);
}

Events& Session::blockersOf(double busy) {
  const bool isRecent = busy < 0 && -busy <= busyCalls_ && busyCalls_ + busy < recentBlockers_.size();
  return isRecent ? recentBlockers_[static_cast<size_t>(-busy) % recentBlockers_.size()] : blockers;
}

void Session::watchBlockers(double busy, size_t key) {
  const Forecast forecast = watches_.empty() ? forecast_ : Forecast{};  // thousands of calls must not each poll
  watches_[key] = watch(std::exchange(blockersOf(busy), {}), true, messenger(key), forecast);
}

bool Session::confirmEnd(size_t key) {
  const auto found = watches_.find(key);
  return found == watches_.end() || uvec::confirmEnd(found->second);
}

void Session::unwatch(size_t key) {
  const auto node = watches_.extract(key);
  if (!node) return;
  node.mapped()->cancelled = true;
  if (node.mapped()->hasEnded) forecast_ = node.mapped()->forecast;
}

void Session::keepLoopAlive(bool alive) {
  // A waiting call may be all that is left of the import, and only `onEnded` leads to it.
  (alive ? napi_reference_ref : napi_reference_unref)(env, onEnded_, nullptr);
  (alive ? napi_ref_threadsafe_function : napi_unref_threadsafe_function)(env, mailbox_->function);
}

void Session::noteDisposed(int64_t bytes) {
  if (bytes < static_cast<int64_t>(MiB / 32)) return;
  if (const auto now = Clock::now(); now > creditEnd_) {
    credit_ = 0;
    creditEnd_ = now + std::chrono::seconds(10);
  }
  credit_ += bytes;
}

void Session::reportCharge() {
  const int64_t now = *charge;
  if (credit_ > 0 && Clock::now() > creditEnd_) credit_ = 0;
  credit_ = std::clamp<int64_t>(reportedCharge_ - now, 0, credit_);
  const int64_t change = now + credit_ - reportedCharge_;
  if (std::abs(change) < static_cast<int64_t>(MiB)) return;
  reportedCharge_ += change;
  int64_t total = 0;
  napi_adjust_external_memory(env, change, &total);
}

}  // namespace uvec
