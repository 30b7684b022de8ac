#include "hubtether/daemon/file_publisher.h"

#include <fmt/core.h>

#include <algorithm>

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

Result<> write_where_different(const std::vector<std::string>& paths, const std::string& content) {
  Result<> result;
  for (const std::string& path : paths) {
    if (read_file(path).value_or("") == content) continue;
    if (auto written = replace_file(path, content); !written) result = std::move(written);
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
      if (result)
        result = write_where_different(publication.paths, rules::kubeconfig_for(engine::access_of(credentials)));
      const std::string error = result ? "" : result.error().message;
      if (!result && error != last_error) log::error(fmt::format("publishing {}: {}", followed->name, error));
      last_error = error;
    }
    co_await status_changed.wait(stop, 1s);  // a rotated token shows at the next look
  }
}

}  // namespace hubtether::daemon
