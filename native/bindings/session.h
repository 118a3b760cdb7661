// One import of the library in one thread. It ends with the thread's environment, or when its functions have been
// collected: a test runner such as Jest imports the library anew for every file.
#pragma once

#include <napi.h>

#include <unordered_map>

#include "bindings/ipc_state.h"
#include "device/losses.h"
#include "device/watcher.h"
#include "kernels/each/program.h"
#include "operations/file_opening.h"
#include "operations/file_transfer.h"
#include "operations/refresh.h"
#include "operations/save_turn.h"
#include "operations/submit.h"
#include "platform/error.h"
#include "platform/exit_guard.h"
#include "residency/membership.h"

namespace uvec {

class Session : public Caller {
 public:
  // `makeError(code, message, fullDevice, missingBytes, vectorToMove)` builds what is thrown; `onEnded(key)` answers
  // `watchBlockers`. It holds both weakly, since they lead to everything that the import made.
  Session(Napi::Env environment, int nodeThreadId, Napi::Function makeError, Napi::Function onEnded);
  ~Session() override;

  bool isBeingTerminated() const override;
  // The compiled kernels that this thread has queued so far will run to their end, whatever becomes of the thread.
  void letKernelsFinish();

  Napi::Error toJavaScript(const Error& error) const;

  // A function for any thread, which has the event loop call `onEnded(key)` if the session still lasts.
  std::function<void()> messenger(size_t key) const;
  // Calls `onEnded(key)` now, from a callback of the event loop's.
  void callFromLoop(size_t key) const;
  // Gives the negative number by which JavaScript names the present call's blockers. That is its Busy status.
  double keepBlockers();
  // The blockers of one of the last few calls that were Busy. Older ones count as ended, so their call is made again.
  Events& blockersOf(double busy);

  // Calls `onEnded(key)` from the event loop when the blockers have ended, or are about to. `confirmEnd` tells which.
  void watchBlockers(double busy, size_t key);
  bool confirmEnd(size_t key);
  void unwatch(size_t key);
  void keepLoopAlive(bool alive);

  IpcState& ipc() { return ipc_ ? *ipc_ : *(ipc_ = std::make_unique<IpcState>()); }

  // Shared buffers put no pressure on the collector by themselves.
  void reportCharge();
  // V8 collects whenever the charge has risen by 64 MiB, which a loop with two large temporaries would cause in every
  // turn. So disposed bytes stay reported for some seconds, as a credit that new vectors use up first.
  void noteDisposed(int64_t bytes);

  // How many pieces of memory that this thread wrapped have been released, or only wait for queued work.
  const std::shared_ptr<std::atomic<size_t>> abandonedWraps = std::make_shared<std::atomic<size_t>>();
  // JavaScript chooses the keys of these maps. A listener passes its key to `onEnded`.
  std::unordered_map<size_t, LossListener> lossListeners;

  const each::InstructionSet* instructionSet = each::instructionSets().back();
  size_t nextProgram = kFirstProgram;
  std::unordered_map<size_t, EventPtr> sourceChecks;
  std::unordered_map<size_t, std::shared_ptr<BuiltGraph>> graphs;
  RepeatedLaunches repeatedLaunches;
  std::unordered_map<size_t, FileOpening> openFiles;
  std::unordered_map<size_t, std::unique_ptr<FileTransfer>> fileTransfers;
  std::unordered_map<size_t, SaveTurn> saveTurns;
  // For each lease that gives host addresses out, what HostBlock::lend has returned.
  std::unordered_map<size_t, std::vector<std::shared_ptr<void>>> lentAddresses;

  const Napi::Env env;
  const ExitWatch exitWatch;  // before the membership, so that its leases have ended when it waits
  const Membership membership;

 private:
  // The watcher's thread may outlive the session.
  struct Mailbox {
    std::mutex mutex;
    napi_threadsafe_function function = nullptr;
    Session* session = nullptr;  // only for the session's thread
  };

  static void deliver(napi_env env, napi_value, void* mailbox, void* key);

  void callOnEnded(size_t key, bool opensScope) const;

  std::unique_ptr<IpcState> ipc_;
  Napi::FunctionReference makeError_, onEnded_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::unordered_map<size_t, std::shared_ptr<Watch>> watches_;
  std::array<Events, 8> recentBlockers_;
  size_t busyCalls_ = 0;
  Forecast forecast_;
  int64_t reportedCharge_ = 0, credit_ = 0;
  Clock::time_point creditEnd_;
};

Napi::Error makeJavaScriptError(Napi::Function makeError, const Error& error);

}  // namespace uvec
