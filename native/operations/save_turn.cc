#include "operations/save_turn.h"

#include <list>
#include <map>

#include "platform/files.h"

namespace uvec {

struct SaveTurn::Place {
  std::string path;
  int renameError = 0;
  const EventPtr left = std::make_shared<Event>(Event::Kind::Work);
  std::list<std::shared_ptr<Place>>::iterator arrival;
  // Its places in the queues, once it has left the arrivals. One queue is for the file, however that is spelled. The
  // other is for the path, which may come to name another file, as when its folder is created or replaced.
  std::map<std::string, std::list<EventPtr>::iterator> positions;
};

struct SaveTurn::Queues {
  // Moves the arrivals to their files' queues, oldest first, until `last` is in its own or has left.
  void placeUpTo(const Place& last) {
    const Lock inOrder(placingMutex);
    Lock lock(mutex);
    while (last.positions.empty() && !last.left->ended()) {
      const auto next = arrivals.front();
      lock.unlock();
      const std::string file = identifyFile(next->path);
      lock.lock();
      if (next->left->ended()) continue;
      for (const std::string& name : {file, next->path}) {
        auto& queue = byName[name];
        if (!next->positions.contains(name)) next->positions[name] = queue.insert(queue.end(), next->left);
      }
      arrivals.pop_front();
    }
  }

  std::mutex placingMutex;  // held while the file system is asked, so never by a JavaScript thread
  std::mutex mutex;
  std::list<std::shared_ptr<Place>> arrivals;
  std::unordered_map<std::string, std::list<EventPtr>> byName;
};

SaveTurn::SaveTurn(std::string path) : place_(std::make_shared<Place>()) {
  auto& queues = immortal<Queues>();
  place_->path = std::move(path);
  std::list arrival{place_};
  place_->arrival = arrival.begin();
  const Lock lock(queues.mutex);
  placing_ = Event::ofJob(Pool::File, [&queues, place = place_] { queues.placeUpTo(*place); }, {}, Event::Kind::SetUp);
  queues.arrivals.splice(queues.arrivals.end(), arrival);  // last, since nothing may throw once it is there
}

SaveTurn::~SaveTurn() {
  if (renaming_) waitFor(renaming_);
  const Locked<Queues> queues;
  place_->left->markDone();
  if (place_->positions.empty()) queues->arrivals.erase(place_->arrival);
  for (const auto& [name, position] : place_->positions) {
    const auto queue = queues->byName.find(name);
    queue->second.erase(position);
    if (queue->second.empty()) queues->byName.erase(queue);
  }
}

Status SaveTurn::await(Caller& caller) {
  if (caller.blockOn(placing_)) return Status::Busy;
  if (placing_->error()) std::rethrow_exception(placing_->error());
  const Locked<Queues> queues;
  for (const auto& [name, position] : place_->positions) {
    if (position == queues->byName.at(name).begin()) continue;
    caller.blockOn(*std::prev(position));
    return Status::Busy;
  }
  return Status::Done;
}

std::optional<int> SaveTurn::rename(Caller& caller, const std::string& from, const std::string& to) {
  if (!renaming_) {
    renaming_ = Event::ofJob(
        Pool::File, [place = place_, from, to] { place->renameError = renameOver(from, to) ? 0 : lastFileError(); });
  }
  if (caller.blockOn(renaming_)) return std::nullopt;
  if (const auto error = std::exchange(renaming_, nullptr)->error()) std::rethrow_exception(error);
  return place_->renameError;
}

}  // namespace uvec
