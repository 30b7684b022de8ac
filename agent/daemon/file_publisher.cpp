#include "hubtether/daemon/file_publisher.h"

#include <fmt/core.h>

#include "hubtether/core/log.h"
#include "hubtether/engine/rule_runner.h"
#include "hubtether/rules/catalog.h"

namespace hubtether::daemon {
namespace {

// Empty when nothing may be published.
std::string followed_hub(const Status& status) {
  return status.phase == election::Phase::Following ? status.active.value_or("") : "";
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
  std::map<std::string, std::optional<WallTime>> rejections;
  std::string last_error;
  for (; !stop.stop_requested(); co_await status_changed.wait(stop, 1s)) {  // a rotated token shows at the next look
    const Status now = status();
    const auto hub = publication.hubs.find(followed_hub(now));
    if (hub == publication.hubs.end()) continue;
    const std::string& name = hub->first;
    kube::Credentials& credentials = *hub->second;

    // Only the Lease's holder talks to the hub. If its token was revoked, this instance's most likely was too.
    for (const HubStatus& each : now.hubs) {
      if (each.name != name || each.credential_rejected == rejections[name]) continue;
      rejections[name] = each.credential_rejected;
      if (!now.leader) credentials.rejected();
    }

    Result<> result = co_await credentials.refresh(publication.timeout, stop);
    if (stop.stop_requested() || followed_hub(status()) != name) continue;
    if (result) result = write_where_different(publication.paths, rules::kubeconfig_for(engine::access_of(credentials)));
    const std::string error = result ? "" : result.error().message;
    if (!result && error != last_error) log::error(fmt::format("publishing {}: {}", name, error));
    last_error = error;
  }
}

}  // namespace hubtether::daemon
