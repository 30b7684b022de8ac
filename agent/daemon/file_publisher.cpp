#include "hubtether/daemon/file_publisher.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/digest.h"
#include "hubtether/core/log.h"
#include "hubtether/engine/rule_runner.h"
#include "hubtether/rules/catalog.h"

namespace hubtether::daemon {
namespace {

// Null when nothing may be published.
const HubStatus* followed_hub(const Status& status) {
  const auto found = std::ranges::find(status.hubs, status.active.value_or(""), &HubStatus::name);
  return status.phase == election::Phase::Following && found != status.hubs.end() ? &*found : nullptr;
}

Result<> write_if_different(const std::string& path, const std::string& content) {
  return read_file(path).value_or("") == content ? Result<>() : replace_file(path, content);
}

// Each hub has a token file of its own. A reader that still has the old hub's address must not send it the new token.
Result<> write_kubeconfig(const std::string& path, const rules::HubAccess& hub) {
  if (hub.token.empty()) return write_if_different(path, rules::kubeconfig_for(hub));
  const std::string token_path = fmt::format("{}.{:.8}.token", path, Digest::of(hub.endpoint).hex());
  if (auto written = write_if_different(token_path, hub.token); !written) return written;
  // A relative path works wherever the folder is mounted.
  return write_if_different(path, rules::kubeconfig_for(hub, token_path.substr(token_path.rfind('/') + 1)));
}

Result<> write_kubeconfigs(const std::vector<std::string>& paths, const rules::HubAccess& hub) {
  Result<> result;
  for (const std::string& path : paths) {
    if (auto written = write_kubeconfig(path, hub); !written) result = std::move(written);
  }
  return result;
}

}  // namespace

Task<> publish_files(FilePublication publication, std::function<Status()> status, Signal& status_changed, Stop stop) {
  std::map<std::string, std::optional<WallTime>> rejections;  // by hub
  std::string last_error;
  while (!stop.stop_requested()) {
    const Status now = status();
    if (const HubStatus* followed = followed_hub(now); followed && publication.hubs.contains(followed->name)) {
      kube::Credentials& credentials = *publication.hubs.at(followed->name);
      // Only the Lease's holder talks to the hub. If its token was revoked, this instance's most likely was too.
      std::optional<WallTime>& handled = rejections[followed->name];
      const bool news = followed->credential_rejected && followed->credential_rejected != handled;
      if (news && (now.leader || credentials.rejected())) handled = followed->credential_rejected;

      Result<> result = co_await credentials.refresh(publication.timeout, stop);
      if (stop.stop_requested()) break;
      if (const Status later = status(); later.phase != now.phase || later.active != now.active) continue;
      if (result) result = write_kubeconfigs(publication.paths, engine::access_of(credentials));
      const std::string error = result ? "" : result.error().message;
      if (!result && error != last_error) log::error(fmt::format("publishing {}: {}", followed->name, error));
      last_error = error;
    }
    co_await status_changed.wait(stop, 1s);  // polls for a rotated token
  }
}

}  // namespace hubtether::daemon
