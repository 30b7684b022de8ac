#include "hubtether/daemon/file_publisher.h"

#include <fmt/core.h>

#include <deque>

#include "hubtether/sync/engine.h"

namespace hubtether::daemon {
namespace {

Result<> write_where_different(const std::vector<std::string>& paths, const std::string& content) {
  Result<> result;
  for (const std::string& path : paths) {
    if (read_file(path).value_or("") == content) continue;
    if (auto written = replace_file(path, content); !written) result = std::move(written);
  }
  return result;
}

}  // namespace

Task<> publish_files(config::Config config, std::function<std::string()> followed, net::Signal& changed, Stop stop) {
  net::Scope plugins;
  std::deque<kube::Credentials> credentials;
  for (const config::Hub& hub : config.hubs) credentials.emplace_back(hub.access, plugins);
  std::string last_error;
  while (!stop.stop_requested()) {
    const std::string name = followed();
    if (const auto hub = config.find_hub(name)) {
      auto result = co_await credentials[*hub].refresh(config.election.timeout, stop);
      if (stop.stop_requested() || followed() != name) continue;
      if (result)
        result = write_where_different(config.publish_files, rules::kubeconfig_for(sync::access_of(credentials[*hub])));
      const std::string error = result ? "" : result.error().message;
      if (std::exchange(last_error, error) != error && !result)
        log::error(fmt::format("publishing {}: {}", name, error));
    }
    co_await changed.wait(stop, 1s);  // a rotated token shows at the next look
  }
  co_await plugins.close();
}

}  // namespace hubtether::daemon
