// Gets a command what it needs of the config, and runs it.
#include "hubtether/cli/cli.h"

#include "hubtether/core/file.h"
#include "hubtether/fleet/fleet_file.h"
#include "hubtether/state/tokens.h"
#include "output.h"
#include "parser.h"

namespace hubtether::cli {
namespace {

// Without a config file, the stock KubeSlice worker's environment stands in for one.
Result<config::Config> load_config(std::string& path) {
  if (path.empty() && config::has_kubeslice_environment() && stamp_of(config::default_path) == FileStamp{}) {
    return config::from_kubeslice_environment();
  }
  if (path.empty()) path = config::default_path;
  return config::load(path);
}

// A running agent keeps its last good config, and must stay within reach while the file is being mended.
Result<config::Config> config_for(Needs needs, Options& options) {
  const bool is_default = options.config_path.empty();
  auto config = load_config(options.config_path);
  if (!config && needs >= Needs::agent) {
    const bool is_readable = read_file(options.config_path).has_value();
    const bool is_elsewhere = is_default && stamp_of(options.config_path) == FileStamp{};  // than on an agent's machine
    options.own_login |= is_elsewhere && !environment("KUBECONFIG").empty();
    if (!is_readable && !options.own_login) return config;
    if (is_readable || options.config_path != config::default_path)
      complain(fine, "going on with only `listen` and `worker`: " + config.error().message);
    config = config::salvage(options.config_path);
  }
  if (!config || options.offline || (needs == Needs::port && !options.own_login)) return config;
  auto access = options.own_login && needs != Needs::config ? own_access(options) : config->worker_access();
  if (!access && needs != Needs::config) return fail(access.error());
  if (access) config->worker.access = std::move(*access);
  if (!options.agent_ns.empty()) config->worker.ns = options.agent_ns;
  return config;
}

// The tokens in the files may have expired long ago, while the agent has renewed them.
Task<> take_hub_tokens(config::Config& config) {
  Scope scope;
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  const auto secret =
      co_await worker.call({.path = kube::secrets.path(config.worker.ns, state::token_secret), .timeout = 5s}, {});
  co_await scope.close();
  if (!secret && secret.error().fault != Fault::not_found)
    complain(fine, "going on without the hubs' renewed tokens: " + secret.error().message);
  const state::HubTokens tokens = state::tokens_in(secret.value_or(Json()));
  for (config::Hub& hub : config.hubs) {
    if (hub.renew) hub.access.renewal = state::token_for(tokens, hub.name, hub.access.route.endpoint.str());
  }
}

Task<int> run_with_tokens(Command command, config::Config config, const Invocation& invocation) {
  if (config.worker.renews()) config.worker.access->renewal = state::load_worker_token();
  const bool dials_hubs = invocation.needs <= Needs::worker && !invocation.options.offline &&
                          (command != manifests || invocation.options.for_hub);
  if (dials_hubs && config.renews_a_hub_token() && config.worker.access) co_await take_hub_tokens(config);
  co_return co_await command(config, invocation.options);
}

int run_with_config(Command command, Invocation& invocation, RunDaemon run_daemon) {
  Options& options = invocation.options;
  auto config = config_for(invocation.needs, options);
  if (!config && fleet::FleetFile::resembles(options.config_path)) {
    if (command == check && options.offline) return check_fleet_file(options);
    config.error().message += "; this is a fleet file, from which `hubtether fleet enroll` makes a config";
  }
  if (!config) return complain(misuse, config.error().message);
  if (!config->hubs.empty() && (command == diff || command == rescue || command == promote || command == pin)) {
    if (const auto hub = config->find_hub(options.hub); !hub) return complain(misuse, hub.error().message);
  }
  if (command == nullptr) return run_daemon(std::move(*config), options.config_path);
  return runtime::run(run_with_tokens(command, std::move(*config), invocation));
}

int dispatch(int argc, const char* const* argv, RunDaemon run_daemon) {
  auto invocation = parse_command_line(argc, argv);
  if (!invocation) return invocation.error();
  log::configure(log::Level::error, log::Format::text);
  const auto& command = invocation->command;
  const int status = std::holds_alternative<PlainCommand>(command)
                         ? std::get<PlainCommand>(command)(invocation->options)
                     : std::holds_alternative<FleetCommand>(command)
                         ? run_fleet_command(std::get<FleetCommand>(command), invocation->options)
                         : run_with_config(std::get<Command>(command), *invocation, run_daemon);
  const bool written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  return written ? status : complain(finding, "cannot write the output: " + system_error_text());
}

}  // namespace

Result<kube::Access> own_access(const Options& options) {
  if (!options.kubeconfig.empty()) return kube::access_by_kubeconfig(options.kubeconfig, options.context);
  const std::string list = environment("KUBECONFIG");
  if (list.empty()) return fail("--context needs --kubeconfig or $KUBECONFIG");
  const auto access = kube::access_by_kubeconfig_list(list, options.context);
  return access ? access : fail("KUBECONFIG", access.error());
}

int main(int argc, const char* const* argv, RunDaemon run_daemon) {
  try {
    return dispatch(argc, argv, run_daemon);
  } catch (const std::exception& bug) {
    return complain(finding, std::string("internal error: ") + bug.what());
  }
}

}  // namespace hubtether::cli
