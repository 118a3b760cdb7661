// No connection or listener can be made, so none of their methods is ever called.
#include "platform/unix_socket.h"

#include "platform/error.h"

namespace uvec {
namespace {

[[noreturn]] void refuseSocket() { fail("UNSUPPORTED", "only Linux can pass memory through a socket."); }

}  // namespace

std::optional<Connection> Connection::to(const std::string&) { refuseSocket(); }
bool Connection::send(std::span<const std::byte>, SharedDescriptor) { refuseSocket(); }
bool Connection::flush() { refuseSocket(); }
std::optional<size_t> Connection::receive(std::span<std::byte>) { refuseSocket(); }
Descriptor Connection::takeDescriptor() { refuseSocket(); }
std::optional<int> Connection::peerOfSameUser() const { refuseSocket(); }

Listener::Listener(const std::string&) { refuseSocket(); }
Listener::~Listener() = default;
std::optional<Connection> Listener::accept() { refuseSocket(); }

}  // namespace uvec
