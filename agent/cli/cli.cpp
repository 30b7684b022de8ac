#include "hubtether/cli/cli.h"

#include <CLI/CLI.hpp>

#include "commands.h"
#include "hubtether/core/file.h"
#include "output.h"

namespace hubtether::cli {
namespace {

// What a command needs of the config.
enum class Needs {
  config,
  worker,  // and a way to the worker
  agent,   // only a way to the running agent through the worker, so the rest of the file may be bad
  port,    // the same, but through its port unless there is --kubeconfig
};

class Parser {
 public:
  Options options;
  Command command = nullptr;  // nothing for `run`
  Needs needs = Needs::config;
  CLI::App app{"Keeps a worker Kubernetes cluster tethered to the Active hub.", "hubtether"};

  Parser() {
    app.set_version_flag("--version", "hubtether " HUBTETHER_VERSION);
    app.footer(
        "Exit status: 0 fine, 1 a finding or a failure, 2 bad usage or a bad config.\n"
        "See `hubtether COMMAND --help` for examples.");
    app.require_subcommand(0, 1);
    app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    add("run", nullptr, Needs::worker, "Run the agent", "hubtether run --config /etc/hubtether/config.yaml");
    add_inspections();
    add_steering();
    add_holds();
    add_manifests();
  }

 private:
  void add_inspections() {
    add("check", check, Needs::config,
        "Check the config, then the route, TLS, credential, permissions, claim and content of every hub",
        "hubtether check\n  hubtether check --offline --config new.yaml")
        ->add_flag("--offline", options.offline, "Check only the config and its files; connect to nothing");
    add("status", status, Needs::port, "Show the running agent's state",
        "hubtether status\n  hubtether status -o json --kubeconfig worker-1.kubeconfig");
    with_worker_login(with_hub(add("diff", diff, Needs::worker,
                                   "Show what following a hub would create, change, prune and roll back here",
                                   "hubtether diff hub-b")));
  }

  void add_steering() {
    CLI::App* promoting = with_hub(
        add("promote", promote, Needs::config, "Write a claim on a hub, later than every claim that can be read",
            "hubtether promote hub-b\n  hubtether promote hub-b --all --kubeconfig hub-b-admin.kubeconfig"));
    promoting->add_flag("--all", options.all, "Write it on every record in the namespace");
    with_login(promoting, "An administrator's kubeconfig for that hub");
    with_duration(
        with_hub(add("pin", pin, Needs::agent, "Override the election for a time", "hubtether pin hub-b --for 30m")));
    add("unpin", unpin, Needs::agent, "End a pin", "hubtether unpin");
    with_duration(
        add("pause", pause, Needs::agent, "Change nothing on this worker for a time", "hubtether pause --for 30m"));
    add("resume", resume, Needs::agent, "End a pause", "hubtether resume");
  }

  void add_holds() {
    add("holds", holds, Needs::agent, "List every hold, with its reason and the time left",
        "hubtether holds\n  hubtether holds -o json");
    with_selection(add("approve", approve, Needs::agent, "Carry out the prunes, changes and creations that are held",
                       "hubtether approve configmap/settings -n shop\n  hubtether approve --rule apps --dry-run"));
    with_selection(add("disown", disown, Needs::agent, "Leave held objects in place, no longer the agent's",
                       "hubtether disown deployment/web -n shop\n  hubtether disown --all --dry-run"));
    add("approve-prune", approve_prune, Needs::agent, "Delete the objects whose prune is held now",
        "hubtether holds          # see what is held\n  hubtether approve-prune");
    with_worker_login(with_hub(add("rescue", rescue, Needs::worker,
                                   "Print the mirror sources that a hub lacks or has older, rebuilt from the worker",
                                   "hubtether rescue hub-b | kubectl --context hub-b apply -f -")))
        ->add_flag("--secrets", options.secrets, "Print Secrets too, with their data");
  }

  void add_manifests() {
    CLI::App* printing = add("manifests", manifests, Needs::config,
                             "Print the namespace and the least RBAC that the config needs on the worker",
                             "hubtether manifests | kubectl apply -f -\n  hubtether manifests --hub --user worker-1");
    printing->add_option("--user", options.user, "Bind this user instead of the ServiceAccount hubtether")
        ->type_name("NAME");
    printing->add_flag("--hub", options.for_hub, "Print what the config needs on a hub instead");
    printing->add_flag("--offline", options.offline, "Derive resource names from kinds; connect to nothing");
  }

  CLI::App* add(const char* name, Command chosen, Needs its_needs, const char* summary, const std::string& examples) {
    CLI::App* sub = app.add_subcommand(name, summary);
    sub->footer("Examples:\n  " + examples);
    sub->add_option("-c,--config", options.config_path,
                    std::string("The config file (default ") + config::default_path + ")")
        ->type_name("FILE");
    if (chosen != nullptr && chosen != manifests && chosen != rescue) {
      sub->add_option("-o,--output", options.output, "The format")->check(CLI::IsMember({"table", "json"}));
    }
    if (its_needs >= Needs::agent) {
      with_worker_login(sub)
          ->add_option("--agent-namespace", options.agent_ns,
                       "The agent's namespace, instead of the config's worker.namespace")
          ->type_name("NAME");
    }
    sub->callback([this, chosen, its_needs] { std::tie(command, needs) = std::pair(chosen, its_needs); });
    return sub;
  }

  void with_duration(CLI::App* sub) {
    sub->add_option("--for", options.duration, "How long (default 1h, at most 168h)")->type_name("DURATION");
  }

  void with_selection(CLI::App* sub) {
    sub->add_option("OBJECT", options.objects, "KIND/NAME")->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    sub->add_option("-n,--namespace", options.ns, "The objects' namespace")->type_name("NAME");
    sub->add_option("--rule", options.rule, "Every hold of this rule")->type_name("NAME");
    sub->add_flag("--all", options.all, "Every hold");
    sub->add_flag("--dry-run", options.dry_run, "Only show which holds that is");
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

// A running agent keeps its last good config, and must stay within reach while the file is being mended.
Result<config::Config> config_for(Needs needs, Options& options) {
  auto config = load_config(options.config_path);
  if (!config && needs >= Needs::agent) {
    const bool is_readable = read_file(options.config_path).has_value();
    if (!is_readable && options.kubeconfig.empty()) return config;
    if (is_readable || options.config_path != config::default_path)
      complain(fine, "going on with only `listen` and `worker`: " + config.error().message);
    config = config::salvage(options.config_path);
  }
  if (!config || needs == Needs::config || (needs == Needs::port && options.kubeconfig.empty())) return config;
  auto access = options.kubeconfig.empty() ? config->worker_access()
                                           : kube::access_by_kubeconfig(options.kubeconfig, options.context);
  if (!access) return fail(access.error());
  config->worker.access = std::move(*access);
  if (!options.agent_ns.empty()) config->worker.ns = options.agent_ns;
  return config;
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
  const Needs needs = parser->needs;
  parser.reset();

  auto config = config_for(needs, options);
  if (!config) return complain(misuse, config.error().message);
  if (!config->hubs.empty() && (command == diff || command == rescue || command == promote || command == pin)) {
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
