// Gets a command what it needs of the config, and runs it.
#include "hubtether/cli/cli.h"

#include "hubtether/core/file.h"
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
  auto access = options.own_login && needs != Needs::config ? admin::own_access(options.kubeconfig, options.context)
                                                            : config->worker_access();
  if (!access && needs != Needs::config) return fail(access.error());
  if (access) config->worker.access = std::move(*access);
  if (!options.agent_ns.empty()) config->worker.ns = options.agent_ns;
  return config;
}

admin::Narrator narrator(const Options& options) {
  return [&options](admin::Notice notice, const std::string& text) {
    show_progress(notice == admin::Notice::progress ? text : "");
    if (notice == admin::Notice::step && !options.json()) print_line(text);
    std::fflush(stdout);  // a pipeline's log shows each step as it happens
    if (notice == admin::Notice::note) complain(fine, text);
    if (notice == admin::Notice::warning) complain(fine, "warning: " + text);
    if (notice == admin::Notice::error) complain(finding, text);
  };
}

Task<int> run_in(admin::Session& session, Task<int> command) {
  const int status = co_await std::move(command);
  co_await session.scope.close();
  co_return std::max(status, session.errors.empty() ? fine : finding);
}

Task<int> run_with_tokens(Command* command, config::Config config, const Invocation& invocation) {
  const Options& options = invocation.options;
  if (config.worker.renews()) config.worker.access->renewal = state::load_worker_token();
  const bool dials_hubs =
      invocation.needs <= Needs::worker && !options.offline && (command != manifests || options.for_hub);
  const bool reads_config = !options.offline && (invocation.needs <= Needs::worker || command == pin);
  if (config.worker.access &&
      ((dials_hubs && config.renews_a_hub_token()) || (reads_config && config.may_be_updated()))) {
    if (const auto taken = co_await admin::take_what_is_stored(config); !taken)
      complain(fine, "going on without the hubs' renewed tokens, or any update: " + taken.error().message);
  }
  if (!config.hubs.empty() && (command == diff || command == rescue || command == promote || command == pin)) {
    if (const auto hub = config.find_hub(options.hub); !hub) co_return complain(misuse, hub.error().message);
  }
  admin::HubLogins logins;
  if (command == promote && options.own_login) {
    const std::size_t hub = *config.find_hub(options.hub);
    auto access = admin::own_access(options.kubeconfig, options.context);
    if (access) access = admin::administrator_access(config, config.hubs[hub], *access);
    if (!access) co_return complain(misuse, access.error().message);
    logins.emplace(hub, access);
  }
  admin::Session session(config, logins, narrator(options));
  co_return co_await run_in(session, command(session, options));
}

// The session ends inside the loop, which runs for as long as a connection is open.
Task<int> run_on_fleet(FleetCommand* command, const Options& options, const fleet::FleetFile& file,
                       const admin::Contexts& contexts, const admin::HubLogins& logins) {
  admin::FleetSession session(file, contexts, logins, narrator(options));
  co_return co_await run_in(session, command(session, options));
}

int run_fleet_command(FleetCommand* command, const Options& options) {
  const auto file = fleet::FleetFile::load(options.fleet_file());
  if (!file) return complain(misuse, file.error().message);
  admin::Contexts contexts{options.kubeconfig};
  for (const std::string& pair : options.contexts) {
    const auto equals = pair.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == pair.size())
      return complain(misuse,
                      "--context \"" + shorten(pair, 80) + "\": expected NAME=CONTEXT, such as hub-a=admin@prod-east");
    const std::string name = pair.substr(0, equals);
    const bool is_enrolled = !options.hubs_only && std::ranges::count(options.to_enroll, name) > 0;
    if (name != options.worker && !is_enrolled && !file->common().find_hub(name))
      complain(fine, "warning: --context " + pair + " names no cluster that this command uses");
    contexts.renamed[name] = pair.substr(equals + 1);
  }
  const auto logins = contexts.hub_logins(
      file->common(), options.force || !options.needs_every_context ? std::optional(options.hub) : std::nullopt);
  const bool may_force = command == fleet_promote && !options.force && contexts.hub_logins(file->common(), options.hub);
  if (!logins)
    return complain(misuse, logins.error().message + (may_force ? "; if that hub is gone, give --force" : ""));
  return runtime::run(run_on_fleet(command, options, *file, contexts, *logins));
}

int run_with_config(Command* command, Invocation& invocation, RunDaemon run_daemon) {
  Options& options = invocation.options;
  auto config = config_for(invocation.needs, options);
  if (!config && fleet::FleetFile::resembles(options.config_path)) {
    if (command == check && options.offline) return check_fleet_file(options);
    config.error().message += "; this is a fleet file, from which `hubtether fleet enroll` makes a config";
  }
  if (!config) return complain(misuse, config.error().message);
  if (command == nullptr) return run_daemon(std::move(*config), options.config_path);
  return runtime::run(run_with_tokens(command, std::move(*config), invocation));
}

int dispatch(int argc, const char* const* argv, RunDaemon run_daemon) {
  auto invocation = parse_command_line(argc, argv);
  if (!invocation) return invocation.error();
  log::configure(log::Level::error, log::Format::text);
  const auto& command = invocation->command;
  const int status = std::holds_alternative<PlainCommand*>(command)
                         ? std::get<PlainCommand*>(command)(invocation->options)
                     : std::holds_alternative<FleetCommand*>(command)
                         ? run_fleet_command(std::get<FleetCommand*>(command), invocation->options)
                         : run_with_config(std::get<Command*>(command), *invocation, run_daemon);
  const bool written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  return written ? status : complain(finding, "cannot write the output: " + system_error_text());
}

}  // namespace

int conclude(const admin::Session& session, const Options& options, Json result) {
  result.update({{"ok", session.errors.empty()}, {"warnings", session.warnings}, {"errors", session.errors}});
  if (options.json()) print_json(result);
  return session.errors.empty() ? fine : finding;
}

int main(int argc, const char* const* argv, RunDaemon run_daemon) {
  try {
    return dispatch(argc, argv, run_daemon);
  } catch (const std::exception& bug) {
    return complain(finding, std::string("internal error: ") + bug.what());
  }
}

}  // namespace hubtether::cli
