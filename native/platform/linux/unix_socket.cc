#include "platform/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "platform/error.h"

namespace uvec {
namespace {

constexpr size_t kBytesForEachMessage = 1024;

struct SocketAddress : sockaddr_un {
  explicit SocketAddress(const std::string& path) : sockaddr_un{AF_UNIX, {}} {
    if (path.empty() || path.size() >= sizeof sun_path || path.find('\0') != path.npos)
      fail("ARGUMENT", "a socket's path has 1 to ", sizeof sun_path - 1, " bytes.");
    path.copy(sun_path, path.size());
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(this); }
};

[[noreturn]] void failWithoutDescriptor() {
  fail("LIMIT", "the system refused a socket: ", std::strerror(errno), ". Raise `ulimit -n`.");
}

Descriptor newSocket() {
  Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!made) failWithoutDescriptor();
  return made;
}

int errorOfConnecting(const Descriptor& socket, const SocketAddress& address) {
  return connect(socket.get(), address.get(), sizeof address) == 0 ? 0 : errno;
}

// The header of a message of bytes and at most one descriptor.
struct Envelope : msghdr, Immovable {
  Envelope(void* data, size_t bytes, bool hasDescriptor) : msghdr{}, part{data, bytes} {
    msg_iov = &part;
    msg_iovlen = 1;
    if (!hasDescriptor) return;
    msg_control = control;
    msg_controllen = CMSG_LEN(sizeof(int));
  }

  iovec part;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
};

// Processes that start together take turns, or each could take the other's new socket for a dead one.
Descriptor lockFolder(const Descriptor& folder) {
  Descriptor locked(openat(folder.get(), ".", O_RDONLY | O_CLOEXEC));
  for (int attempt = 0; attempt < 1000 && !locked.tryLock(); ++attempt) usleep(1000);
  return locked;
}

}  // namespace

std::optional<Connection> Connection::to(const std::string& path) {
  Descriptor socket = newSocket();
  const int error = errorOfConnecting(socket, SocketAddress(path));
  if (error == EAGAIN) return std::nullopt;
  if (error != 0) fail("DISCONNECTED", "no publisher answers at ", path, ": ", std::strerror(error), ".");
  Connection made(std::move(socket), true);
  if (!made.peerOfSameUser()) fail("DISCONNECTED", "the publisher at ", path, " runs as another user.");
  return made;
}

bool Connection::send(std::span<const std::byte> bytes, SharedDescriptor attached) {
  outgoing_.push_back({{reinterpret_cast<const char*>(bytes.data()), bytes.size()}, std::move(attached)});
  queuedBytes_ += bytes.size() + kBytesForEachMessage;
  return flush();
}

bool Connection::flush() {
  while (!outgoing_.empty()) {
    auto& [bytes, attached, sent] = outgoing_.front();
    Envelope envelope(bytes.data() + sent, bytes.size() - sent, bool(attached));
    if (attached) {
      cmsghdr* header = CMSG_FIRSTHDR(&envelope);
      header->cmsg_len = CMSG_LEN(sizeof(int));
      header->cmsg_level = SOL_SOCKET;
      header->cmsg_type = SCM_RIGHTS;
      const int number = attached->get();
      std::memcpy(CMSG_DATA(header), &number, sizeof number);
    }
    const ssize_t count = sendmsg(socket_.get(), &envelope, MSG_NOSIGNAL);
    if (count < 0) {
      if (errno == EAGAIN || errno == EINTR) return true;
      // The system also refuses when too many descriptors are on their way. The other end must not wait for ever then.
      shutdown(socket_.get(), SHUT_WR);
      return false;
    }
    attached = nullptr;
    if ((sent += count) < bytes.size()) continue;
    queuedBytes_ -= bytes.size() + kBytesForEachMessage;
    outgoing_.pop_front();
  }
  return true;
}

std::optional<size_t> Connection::receive(std::span<std::byte> buffer) {
  Envelope envelope(buffer.data(), buffer.size(), takesDescriptors_);
  const ssize_t count = recvmsg(socket_.get(), &envelope, MSG_CMSG_CLOEXEC);
  if (count < 0) return errno == EAGAIN || errno == EINTR ? std::nullopt : std::optional<size_t>(0);
  const cmsghdr* header = CMSG_FIRSTHDR(&envelope);
  if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len >= CMSG_LEN(sizeof(int))) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    received_.emplace_back(number);
  } else if (takesDescriptors_ && envelope.msg_flags & MSG_CTRUNC) {
    received_.emplace_back();  // the process had no number left for it
  }
  return count;
}

Descriptor Connection::takeDescriptor() {
  if (received_.empty()) return Descriptor();
  Descriptor oldest = std::move(received_.front());
  received_.pop_front();
  return oldest;
}

std::optional<int> Connection::peerOfSameUser() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool isSame = getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
  return isSame ? std::optional<int>(peer.pid) : std::nullopt;
}

Listener::Listener(const std::string& path) : socket_(newSocket()), name_(path.substr(path.rfind('/') + 1)) {
  const SocketAddress address(path);
  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    if (errno == EMFILE || errno == ENFILE) failWithoutDescriptor();
    fail("ARGUMENT", "cannot make a socket at ", path, ": ", std::strerror(errno), ".");
  };
  // It is kept open, since the process may change its working directory.
  folder_ = Descriptor(open((path.substr(0, path.size() - name_.size()) + ".").c_str(), O_PATH | O_CLOEXEC));
  check(bool(folder_));
  const Descriptor lock = lockFolder(folder_);
  if (struct stat status; lstat(path.c_str(), &status) == 0) {
    if (!S_ISSOCK(status.st_mode)) fail("ARGUMENT", path, " exists, and is no socket. Choose another path.");
    if (errorOfConnecting(newSocket(), address) != ECONNREFUSED)
      fail("ARGUMENT", "a running process listens at ", path, " already. Connect to it, or choose another path.");
    check(unlink(path.c_str()) == 0);
  }
  check(bind(socket_.get(), address.get(), sizeof address) == 0);
  check(chmod(path.c_str(), 0600) == 0 && listen(socket_.get(), SOMAXCONN) == 0);  // nobody can connect before that
  inode_ = inodeAtPath();
}

Listener::~Listener() {
  if (inodeAtPath() == inode_) unlinkat(folder_.get(), name_.c_str(), 0);
}

uint64_t Listener::inodeAtPath() const {
  struct stat status;
  return fstatat(folder_.get(), name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_ino : 0;
}

std::optional<Connection> Listener::accept() {
  Descriptor accepted(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (accepted) return Connection(std::move(accepted), false);
  if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return std::nullopt;
  fail("LIMIT", "the system refused a connection: ", std::strerror(errno), ".");
}

}  // namespace uvec
