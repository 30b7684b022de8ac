#include "hubtether/daemon/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <chrono>
#include <cstddef>

#include "hubtether/core/file.h"
#include "hubtether/core/text.h"

namespace hubtether::daemon {

void notify_systemd(const std::string& message) {
  std::string path = environment("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  if (path[0] == '@') path[0] = '\0';  // the abstract namespace
  path.copy(address.sun_path, path.size());
  const Descriptor sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sendto(sender.get(), message.data(), message.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

std::string reloading_message() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return "RELOADING=1\nMONOTONIC_USEC=" + std::to_string(now / std::chrono::microseconds(1));
}

}  // namespace hubtether::daemon
