#include "operations/save_turn.h"

#include <list>
#include <optional>

#include "platform/files.h"

namespace uvec {

struct SaveTurn::Place {
  std::string path;
  const EventPtr left = std::make_shared<Event>(Event::Kind::Work);
  std::list<std::shared_ptr<Place>>::iterator arrival;
  // These are set when it has moved from the arrivals to its file's queue.
  std::string file;
  std::optional<std::list<EventPtr>::iterator> position;
};

struct SaveTurn::Queues {
  // Moves the arrivals to their files' queues, oldest first, until `last` is in its own or has left.
  void placeUpTo(const Place& last) {
    const Lock inOrder(placingMutex);
    Lock lock(mutex);
    while (!last.position && !last.left->ended()) {
      const auto next = arrivals.front();
      lock.unlock();
      next->file = identifyFile(next->path);
      lock.lock();
      if (next->left->ended()) continue;
      auto& queue = byFile[next->file];
      next->position = queue.insert(queue.end(), next->left);
      arrivals.pop_front();
    }
  }

  std::mutex placingMutex;  // held while the file system is asked, so never by a JavaScript thread
  std::mutex mutex;
  std::list<std::shared_ptr<Place>> arrivals;
  std::unordered_map<std::string, std::list<EventPtr>> byFile;
};

SaveTurn::SaveTurn(std::string path) : place_(std::make_shared<Place>()) {
  auto& queues = immortal<Queues>();
  place_->path = std::move(path);
  std::list arrival{place_};
  place_->arrival = arrival.begin();
  const Lock lock(queues.mutex);
  placing_ = Event::ofJob(
      Pool::File, [&queues, place = place_] { queues.placeUpTo(*place); }, {}, Event::Kind::SetUp);
  queues.arrivals.splice(queues.arrivals.end(), arrival);  // last, since nothing may throw once it is there
}

SaveTurn::~SaveTurn() {
  const Locked<Queues> queues;
  place_->left->markDone();
  if (!place_->position) {
    queues->arrivals.erase(place_->arrival);
    return;
  }
  const auto queue = queues->byFile.find(place_->file);
  queue->second.erase(*place_->position);
  if (queue->second.empty()) queues->byFile.erase(queue);
}

Status SaveTurn::await(Caller& caller) {
  if (caller.blockOn(placing_)) return Status::Busy;
  if (placing_->error()) std::rethrow_exception(placing_->error());
  const Locked<Queues> queues;
  const auto position = *place_->position;
  if (position == queues->byFile.at(place_->file).begin()) return Status::Done;
  caller.blockOn(*std::prev(position));
  return Status::Busy;
}

}  // namespace uvec
