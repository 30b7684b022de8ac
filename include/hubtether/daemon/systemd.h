// The sd_notify protocol. Without NOTIFY_SOCKET it does nothing.
#pragma once

#include <string>

namespace hubtether::daemon {

void notify_systemd(const std::string& message);

// The RELOADING=1 message, with the timestamp that Type=notify-reload needs.
std::string reloading_message();

}  // namespace hubtether::daemon
