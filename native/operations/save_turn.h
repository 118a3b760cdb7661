// The order in which the saves of all threads replace one file: each has a place in that file's queue.
#pragma once

#include <string>

#include "device/caller.h"

namespace uvec {

class SaveTurn : Immovable {
 public:
  // Its place is behind all earlier turns for the file at this absolute path. A thread of the addon finds out which
  // file that is, so the caller never waits for a disk, and a caller that is busy holds up no save to another file.
  explicit SaveTurn(std::string path);
  // Leaves the queue, from any place in it. A rename that is under way ends first, so that it overtakes no later save.
  ~SaveTurn();

  // Done once all earlier turns for its file have left.
  Status await(Caller& caller);
  // Has a thread of the addon call `renameOver`. Gives its `lastFileError` or 0, and nullopt while the caller is
  // blocked.
  std::optional<int> rename(Caller& caller, const std::string& from, const std::string& to);

 private:
  struct Place;
  struct Queues;

  const std::shared_ptr<Place> place_;
  EventPtr placing_, renaming_;
};

}  // namespace uvec
