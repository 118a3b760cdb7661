// Unix stream sockets that never block, and that can carry descriptors, which Node's cannot.
#pragma once

#include <deque>
#include <optional>

#include "platform/basics.h"
#include "platform/files.h"

namespace uvec {

class Connection {
 public:
  // Returns nullopt while the listener has no room for another. Throws DISCONNECTED, also for another user's socket.
  static std::optional<Connection> to(const std::string& path);

  // Without `takesDescriptors`, the system closes those that arrive.
  Connection(Descriptor socket, bool takesDescriptors)
      : socket_(std::move(socket)), takesDescriptors_(takesDescriptors) {}

  // Queues what the socket does not take at once. False if it has broken.
  bool send(std::span<const std::byte> bytes, SharedDescriptor attached);
  bool flush();
  // The bytes that wait, with a share for each message.
  size_t queuedBytes() const { return queuedBytes_; }

  // The number of bytes, which is 0 at the end. Empty if none have arrived.
  std::optional<size_t> receive(std::span<std::byte> buffer);
  // Returns the oldest descriptor that has been received, or an empty one.
  Descriptor takeDescriptor();

  // Returns the id of the process at the other end, or nullopt if it is another user's. It is 0 in another namespace.
  std::optional<int> peerOfSameUser() const;
  int descriptor() const { return socket_.get(); }

 private:
  struct Message {
    std::string bytes;
    SharedDescriptor attached;
    size_t sent = 0;
  };

  Descriptor socket_;
  [[maybe_unused]] bool takesDescriptors_;
  std::deque<Message> outgoing_;
  size_t queuedBytes_ = 0;
  std::deque<Descriptor> received_;
};

// A socket file of mode 0600, which lasts as long as this object.
class Listener : Immovable {
 public:
  // Replaces a socket on which nobody listens. Throws ARGUMENT or LIMIT.
  explicit Listener(const std::string& path);
  ~Listener();

  // Returns nullopt if none is waiting. Throws LIMIT if the system refuses.
  std::optional<Connection> accept();
  int descriptor() const { return socket_.get(); }

 private:
  uint64_t inodeAtPath() const;

  Descriptor socket_, folder_;
  std::string name_;
  [[maybe_unused]] uint64_t inode_ = 0;
};

}  // namespace uvec
