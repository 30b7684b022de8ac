#include "hubtether/cli/cli.h"

#include <CLI/CLI.hpp>

#include "commands.h"
#include "hubtether/core/file.h"
#include "output.h"

namespace hubtether::cli {
namespace {

class Parser {
 public:
  Options options;
  Command command = nullptr;  // nothing for `run`
  bool needs_worker = false;
  CLI::App app{"Keeps a worker Kubernetes cluster tethered to the Active hub.", "hubtether"};

  Parser() {
    app.set_version_flag("--version", "hubtether " HUBTETHER_VERSION);
    app.footer(
        "Exit status: 0 fine, 1 a finding or a failure, 2 bad usage or a bad config.\n"
        "See `hubtether COMMAND --help` for examples.");
    app.require_subcommand(0, 1);
    app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);

    add("run", nullptr, true, "Run the agent", "hubtether run --config /etc/hubtether/config.yaml");
    add("check", check, false, "Check the config, then the route, TLS, credential, permissions and claim of every hub",
        "hubtether check\n  hubtether check --offline --config new.yaml")
        ->add_flag("--offline", options.offline, "Check only the config and its files; connect to nothing");
    add("status", status, false, "Show the running agent's state", "hubtether status\n  hubtether status -o json");
    with_worker_login(with_hub(add("diff", diff, true, "Show what following a hub would create, change and prune here",
                                   "hubtether diff hub-b")));

    CLI::App* promoting =
        with_hub(add("promote", promote, false, "Write a claim on a hub, later than every claim that can be read",
                     "hubtether promote hub-b\n  hubtether promote hub-b --all --kubeconfig hub-b-admin.kubeconfig"));
    promoting->add_flag("--all", options.all, "Write it on every record in the namespace");
    with_login(promoting, "An administrator's kubeconfig for that hub");

    with_worker_login(
        with_hub(add("pin", pin, true, "Override the election for a time", "hubtether pin hub-b --for 30m")))
        ->add_option("--for", options.pin_for, "How long (default 1h, at most 168h)")
        ->type_name("DURATION");
    with_worker_login(add("unpin", unpin, true, "End a pin", "hubtether unpin"));
    with_worker_login(add("approve-prune", approve_prune, true, "Delete the objects that are held now",
                          "hubtether status         # see what is held\n  hubtether approve-prune"));

    CLI::App* printing =
        add("manifests", manifests, false, "Print the namespace and the least RBAC that the config needs on the worker",
            "hubtether manifests | kubectl apply -f -\n  hubtether manifests --hub --user worker-1");
    printing->add_option("--user", options.user, "Bind this user instead of the ServiceAccount hubtether")
        ->type_name("NAME");
    printing->add_flag("--hub", options.for_hub, "Print what the config needs on a hub instead");
    printing->add_flag("--offline", options.offline, "Derive resource names from kinds; connect to nothing");
  }

 private:
  CLI::App* add(const char* name, Command chosen, bool on_worker, const char* summary, const std::string& examples) {
    CLI::App* sub = app.add_subcommand(name, summary);
    sub->footer("Examples:\n  " + examples);
    sub->add_option("-c,--config", options.config_path,
                    std::string("The config file (default ") + config::default_path + ")")
        ->type_name("FILE");
    if (chosen != nullptr && chosen != manifests) {
      sub->add_option("-o,--output", options.output, "The format")->check(CLI::IsMember({"table", "json"}));
    }
    sub->callback([this, chosen, on_worker] { std::tie(command, needs_worker) = std::pair(chosen, on_worker); });
    return sub;
  }

  CLI::App* with_hub(CLI::App* sub) {
    sub->add_option("HUB", options.hub, "A hub's name in the config")->required();
    return sub;
  }

  CLI::App* with_login(CLI::App* sub, const char* help) {
    CLI::Option* file = sub->add_option("--kubeconfig", options.kubeconfig, help)->type_name("FILE");
    sub->add_option("--context", options.context, "A context in that kubeconfig")->type_name("NAME")->needs(file);
    return sub;
  }

  CLI::App* with_worker_login(CLI::App* sub) {
    return with_login(sub, "Your own kubeconfig for the worker, instead of the agent's");
  }
};

// Without a config file, the stock KubeSlice worker's environment stands in for one.
Result<config::Config> load_config(std::string& path) {
  if (path.empty() && config::has_kubeslice_environment() && stamp_of(config::default_path) == FileStamp{}) {
    return config::from_kubeslice_environment();
  }
  if (path.empty()) path = config::default_path;
  return config::load(path);
}

int dispatch(int argc, const char* const* argv, RunDaemon run_daemon) {
  auto parser = std::make_unique<Parser>();
  try {
    parser->app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return parser->app.exit(help);
  } catch (const CLI::ParseError& mistake) {
    return complain(misuse, std::string(mistake.what()) + "; see hubtether --help");
  }
  if (parser->app.get_subcommands().empty()) {
    std::fputs(parser->app.help().c_str(), stderr);
    return misuse;
  }
  Options options = parser->options;
  const Command command = parser->command;
  const bool needs_worker = parser->needs_worker;
  parser.reset();

  auto config = load_config(options.config_path);
  if (!config) return complain(misuse, config.error().message);
  if (needs_worker) {
    auto access = options.kubeconfig.empty() ? config->worker_access()
                                             : kube::access_by_kubeconfig(options.kubeconfig, options.context);
    if (!access) return complain(misuse, access.error().message);
    config->worker.access = std::move(*access);
  }
  if (command == diff || command == promote || command == pin) {
    if (const auto hub = config->find_hub(options.hub); !hub) return complain(misuse, hub.error().message);
  }
  if (command == nullptr) return run_daemon(std::move(*config), options.config_path);
  log::configure(log::Level::error, log::Format::text);
  const int status = runtime::run(command(*config, options));
  return std::fflush(stdout) == 0 ? status : complain(finding, "cannot write the output: " + system_error_text());
}

}  // namespace

int main(int argc, const char* const* argv, RunDaemon run_daemon) {
  try {
    return dispatch(argc, argv, run_daemon);
  } catch (const std::exception& bug) {
    return complain(finding, std::string("internal error: ") + bug.what());
  }
}

}  // namespace hubtether::cli
