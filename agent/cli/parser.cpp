#include "parser.h"

#include "commit.h"
#include "details.h"
#include "hubtether/fleet/fleet_file.h"
#include "manual.h"
#include "output.h"

namespace hubtether::cli {
namespace {

int version(const Options& options) {
  options.json() ? print_json({{"version", HUBTETHER_VERSION}, {"commit", build_facts::commit}})
                 : print_line(std::string("hubtether " HUBTETHER_VERSION ", commit ") + build_facts::commit);
  return fine;
}

int completion(const Options& options) {
  std::fputs(completion_scripts().at(options.shell).c_str(), stdout);
  return fine;
}

class Parser {
 public:
  Options options;
  std::optional<decltype(Invocation::command)> chosen;
  std::vector<std::string> topic;  // of `help`
  Needs needs = Needs::config;
  CLI::App app{"Keeps a worker Kubernetes cluster tethered to the Active hub.", "hubtether"};

  Parser() {
    app.set_version_flag("--version", "hubtether " HUBTETHER_VERSION);
    app.footer(
        "Exit status: 0 fine, 1 a finding or a failure, 2 bad usage or a bad config.\n"
        "See `hubtether COMMAND --help` for its exit status, and examples.");
    app.require_subcommand(0, 1);
    app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    add("run", nullptr, Needs::worker, "Run the agent", "hubtether run --config /etc/hubtether/config.yaml");
    add_inspections();
    add_steering();
    add_holds();
    add_manifests();
    add_fleet();
    add_conventions();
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
    add("holds", list_holds, Needs::agent, "List every hold, with its reason and the time left",
        "hubtether holds\n  hubtether holds -o json");
    with_selection(add("approve", approve, Needs::agent, "Carry out the prunes, changes and creations that are held",
                       "hubtether approve configmap/settings -n shop\n  hubtether approve --rule apps --dry-run"))
        ->add_flag("--cascading", options.holds.cascading, "Also take Namespaces, CRDs and volumes that are not named");
    with_selection(add("disown", disown, Needs::agent, "Leave held objects in place, no longer the agent's",
                       "hubtether disown deployment/web -n shop\n  hubtether disown --all --dry-run"));
    with_worker_login(with_hub(add("rescue", rescue, Needs::worker,
                                   "Print the sources that a hub lacks or has older, from the worker",
                                   "hubtether rescue hub-b | kubectl --context hub-b apply -f -")))
        ->add_flag("--secrets", options.secrets, "Print Secrets too, with their data");
  }

  void add_manifests() {
    CLI::App* printing =
        add("manifests", manifests, Needs::config,
            "Print the least RBAC that the config needs on the worker, and the namespaces that are missing",
            "hubtether manifests | kubectl apply -f -\n  hubtether manifests --hub --user worker-1");
    add_value(printing, "--user", "NAME", options.user, "Bind this user instead of the ServiceAccount hubtether");
    printing->add_flag("--hub", options.for_hub, "Print what the config needs on a hub instead");
    printing->add_flag("--namespaces", options.namespaces,
                       "Print every namespace, even one that exists; never pipe that to kubectl delete");
    printing->add_flag("--offline", options.offline, "Derive resource names from kinds; connect to nothing");
  }

  void add_fleet() {
    CLI::App* fleet = add_to(
        &app, "fleet",
        "Enroll workers, ship applications to them, and promote hubs, with an administrator's kubeconfig",
        "hubtether fleet enroll worker-1 --out worker-1\n  hubtether fleet status\n  hubtether fleet promote hub-b");
    fleet->require_subcommand(0, 1);
    add_fleet_members(fleet);
    add_applications(fleet);
    add_fleet_holds(fleet);
    add_fleet_recovery(fleet);
    CLI::App* showing =
        with_choice(add_for_any_hub(fleet, "status", fleet_status, "Show each worker's newest report on any hub",
                                    "hubtether fleet status\n  hubtether fleet status worker-1\n  hubtether fleet "
                                    "status --selector ring=canary -o json"));
    showing->add_option("WORKER", options.worker, "Show this worker in full")
        ->check([](const std::string& name) { return name.empty() ? "expected a worker's name" : ""; })
        ->excludes("--workers", "--selector");
    CLI::App* promoting = with_hub(add_fleet_command(
        fleet, "promote", fleet_promote,
        "Check that the workers can follow a hub, promote it, and wait until they have",
        "hubtether fleet promote hub-b --dry-run\n  hubtether fleet promote hub-b --workers worker-1,worker-2 --yes"));
    with_question(with_choice(promoting));
    promoting->add_flag(
        "--force", options.force,
        "Go on although the hub is behind, a worker would be left behind, or another hub has no context");
    add_value(promoting, "--timeout", "DURATION", options.timeout, "How long to wait for the workers (default 1m)");
    CLI::App* removing = with_worker(add_fleet_command(
        fleet, "remove", fleet_remove, "Take away a worker's accounts, records and reports; synced objects stay",
        "hubtether fleet remove worker-1 --dry-run\n  hubtether fleet remove worker-1 --yes"));
    add_value(with_question(removing), "--timeout", "DURATION", options.timeout,
              "How long to wait for a record's finalizers (default 1m)");
  }

  void add_fleet_members(CLI::App* fleet) {
    CLI::App* enrolling = add_fleet_command(
        fleet, "enroll", fleet_enroll, "Make workers' records, accounts, roles, credentials and configs",
        "hubtether fleet enroll worker-1 --out worker-1\n"
        "  hubtether fleet enroll edge-7 --out edge-7 --context edge-7=admin@edge-7\n"
        "  hubtether fleet enroll site-1 site-2 --out sites --hubs-only --label ring=main");
    enrolling->add_option("WORKER", options.to_enroll, "Each worker's name, and its context's")->take_all();
    add_value(enrolling, "--out", "DIR", options.out,
              "The folder for its config and credentials; for several, DIR/WORKER");
    with_attributes(enrolling);
    enrolling->add_flag("--hubs-only", options.hubs_only, "Contact no worker, and write what to install there");
    with_credentials(enrolling, "2160h");
    enrolling->add_flag("--replace", options.replace, "Take the name from another cluster, and end that one's tokens");
    enrolling
        ->add_flag("--rights-only", options.rights_only,
                   "Only bring the roles on the hubs up to date; by default, of all workers")
        ->excludes("--out", "--replace", "--label", "--value", "--token-lifetime")
        ->each([this](const std::string&) { options.needs_every_context = false; });
    CLI::App* updating = with_request(
        add_for_any_hub(fleet, "update", fleet_update,
                        "Bring the workers in line with the fleet file: hubs, CAs, tokens, rules, timers",
                        "hubtether fleet update --selector ring=canary\n  hubtether fleet update --rotate --yes"));
    updating->add_flag("--rotate", options.rotate, "Replace each account on the hubs, which ends every older token");
    with_credentials(updating, "as enrolled");
    CLI::App* setting = add_fleet_command(fleet, "set", fleet_set, "Change workers' labels and values, on every hub",
                                          "hubtether fleet set site-17 --label ring=canary --value replicas=2\n"
                                          "  hubtether fleet set --selector region=eu --value proxy- --dry-run");
    with_question(with_choice(with_attributes(setting)))
        ->add_option("WORKER", options.workers, "The workers to change")
        ->take_all()
        ->excludes("--workers", "--selector");
  }

  void add_applications(CLI::App* fleet) {
    CLI::App* applying = with_stages(with_app(add_fleet_command(
        fleet, "apply", fleet_apply, "Check an application for every worker, and roll it out in stages",
        "helm template shop ./chart | hubtether fleet apply shop -f - --stage ring=canary --stage 10%\n"
        "  hubtether fleet apply shop -f manifests/ --selector region=eu --atomic --yes")));
    add_value(applying, "-f,--filename", "FILE|DIR|-", options.files, "Its manifests")->required();
    applying->add_flag("--atomic", options.atomic, "Roll back if a stage does not pass");
    with_choice(add_for_any_hub(fleet, "apps", fleet_apps, "Show which revision of each application the workers have",
                                "hubtether fleet apps\n  hubtether fleet apps shop -o json"))
        ->add_option("APP", options.app, "Show this one's revisions and workers");
    with_stages(with_app(add_fleet_command(
                    fleet, "rollback", fleet_rollback, "Ship an earlier content as a new revision",
                    "hubtether fleet rollback shop\n  hubtether fleet rollback shop --to 7 --stage 10%")))
        ->add_option_function<std::string>(
            "--to", [this](const std::string& given) { options.to = given; },
            "The revision, instead of the one before the latest")
        ->type_name("N");
    with_app(
        add_fleet_command(fleet, "delete", fleet_delete, "Take an application off the hubs and the workers",
                          "hubtether fleet delete shop --dry-run\n  hubtether fleet delete shop --cascading --yes"))
        ->add_flag("--cascading", options.cascading, "Also delete its Namespaces, CRDs and volumes");
  }

  void add_fleet_holds(CLI::App* fleet) {
    with_choice(add_for_any_hub(fleet, "holds", fleet_holds, "List every worker's holds",
                                "hubtether fleet holds\n  hubtether fleet holds --workers site-17 -o json"));
    with_expiry(with_objects(with_request(add_for_any_hub(
                    fleet, "approve", fleet_approve, "Carry out the prunes, changes and creations that workers hold",
                    "hubtether fleet approve configmap/settings --selector ring=canary\n  hubtether fleet approve "
                    "--all --dry-run"))))
        ->add_flag("--cascading", options.holds.cascading, "Also take Namespaces, CRDs and volumes that are not named");
    with_expiry(with_objects(with_request(
        add_for_any_hub(fleet, "disown", fleet_disown, "Leave held objects in place, no longer the agents'",
                        "hubtether fleet disown deployment/web -n shop --workers site-17"))));
    with_duration(with_request(add_for_any_hub(fleet, "pause", fleet_pause, "Change nothing on workers for a time",
                                               "hubtether fleet pause --selector region=eu --for 30m")));
    with_expiry(with_request(
        add_for_any_hub(fleet, "resume", fleet_resume, "End the workers' pause", "hubtether fleet resume --yes")));
  }

  void add_fleet_recovery(CLI::App* fleet) {
    CLI::App* rescuing = with_request(with_hub(add_for_any_hub(
        fleet, "rescue", fleet_rescue, "Have the workers hand back the sources that a hub has missed",
        "hubtether fleet rescue hub-b --dry-run\n  hubtether fleet rescue hub-b --trust site-17 --yes")));
    add_value(rescuing, "--trust", "WORKER", options.trusted,
              "Take this worker's word alone, even against the others'");
    CLI::App* syncing = with_request(add_for_any_hub(
        fleet, "sync", fleet_sync, "Make a standby's sources equal to the Active's, once or all the time",
        "hubtether fleet sync hub-b --dry-run\n  hubtether fleet sync --watch --listen 127.0.0.1:9441"));
    syncing->add_option("HUB", options.hub, "The standby");
    CLI::Option* watch = syncing->add_flag("--watch", options.watch, "Keep every standby in step, until stopped");
    for (const char* other : {"HUB", "--workers", "--selector", "--dry-run", "--timeout"}) watch->excludes(other);
    add_value(syncing, "--listen", "ADDRESS", options.listen, "With --watch: serve health and metrics there")
        ->needs(watch);
  }

  void add_conventions() {
    with_output(add_to(&app, "version", "Print the version and the commit", "hubtether version -o json"))
        ->callback([this] { chosen = version; });
    add_to(&app, "completion", "Print the completion script for a shell",
           "hubtether completion bash\n  source <(hubtether completion zsh)")
        ->callback([this] { chosen = completion; })
        ->add_option("SHELL", options.shell, "The shell")
        ->check(CLI::IsMember(completion_scripts()))
        ->required();
    add_to(&app, "help", "Explain a command", "hubtether help fleet promote")->prefix_command()->callback([this] {
      topic = app.get_subcommand("help")->remaining();
    });
    app.add_subcommand("__man")->group("");  // for the build
  }

  // An option that takes one value. If `target` is a list, it may be given several times.
  template <typename T>
  static CLI::Option* add_value(CLI::App* sub, const char* name, const char* type, T& target, const std::string& help) {
    CLI::Option* option = sub->add_option(name, target, help)->type_name(type);
    return std::is_same_v<T, std::string> ? option : option->allow_extra_args(false)->take_all();
  }

  static CLI::App* add_to(CLI::App* parent, const char* name, const char* summary, const std::string& examples) {
    const std::string path = parent->get_parent() == nullptr ? name : parent->get_name() + " " + name;
    return parent->add_subcommand(name, summary)->footer(details_of(path) + "Examples:\n  " + examples);
  }

  CLI::App* add_fleet_command(CLI::App* fleet, const char* name, FleetCommand* command, const char* summary,
                              const std::string& examples) {
    CLI::App* sub = with_output(add_to(fleet, name, summary, examples));
    add_value(sub, "-c,--config", "FILE", options.config_path,
              std::string("The fleet file (default ") + fleet::default_path + ")");
    add_value(sub, "--kubeconfig", "FILE", options.kubeconfig,
              "An administrator's kubeconfig (default $KUBECONFIG, or ~/.kube/config)");
    add_value(sub, "--context", "NAME=CONTEXT", options.contexts,
              "The context of a hub or the worker, if it has another name");
    return sub->callback([this, command] { chosen = command; });
  }

  // A hub that is gone may have taken its context along.
  CLI::App* add_for_any_hub(CLI::App* fleet, const char* name, FleetCommand* command, const char* summary,
                            const std::string& examples) {
    return add_fleet_command(fleet, name, command, summary, examples)->callback([this, command] {
      chosen = command;
      options.needs_every_context = false;
    });
  }

  CLI::App* add(const char* name, Command* command, Needs its_needs, const char* summary, const std::string& examples) {
    CLI::App* sub = add_to(&app, name, summary, examples);
    add_value(sub, "-c,--config", "FILE", options.config_path,
              std::string("The config file (default ") + config::default_path + ")");
    if (command != nullptr && command != manifests && command != rescue) with_output(sub);
    if (its_needs >= Needs::agent) {
      add_value(with_worker_login(sub), "--agent-namespace", "NAME", options.agent_ns,
                "The agent's namespace, instead of the config's worker.namespace");
    }
    return sub->callback([this, command, its_needs] {
      chosen = command;
      needs = its_needs;
    });
  }

  CLI::App* with_output(CLI::App* sub) {
    sub->add_option("-o,--output", options.output, "The format")->check(CLI::IsMember({"table", "json"}));
    return sub;
  }

  CLI::App* with_worker(CLI::App* sub) {
    sub->add_option("WORKER", options.worker, "The worker's name, and its context's")->required();
    return sub;
  }

  CLI::App* with_app(CLI::App* sub) {
    sub->add_option("APP", options.app, "The application's name")->required();
    add_value(sub, "--rule", "NAME", options.rule, "The bundle rule, if it is not the one with a shared namespace");
    add_value(sub, "--timeout", "DURATION", options.stage_timeout,
              "How long to wait for each stage's workers (default 10m)");
    sub->add_flag("--force", options.force, "Go on although a hub is down, or has no context");
    return with_question(with_choice(sub));
  }

  CLI::App* with_stages(CLI::App* sub) {
    add_value(sub, "--stage", "SELECTOR|N%", options.stages, "The next stage's workers; the rest are the last stage");
    add_value(sub, "--soak", "DURATION", options.soak, "How long a stage's workers must stay healthy (default 30s)");
    return sub;
  }

  void with_credentials(CLI::App* sub, const std::string& lifetime) {
    sub->add_option_function<std::string>(
           "--token-lifetime", [this](const std::string& given) { options.token_lifetime = given; },
           "Of the tokens, which renew themselves (default " + lifetime + ")")
        ->type_name("DURATION");
    add_value(sub, "--key", "FILE", options.key,
              "The key that signs updates (default fleet.key, beside the fleet file)");
  }

  CLI::App* with_attributes(CLI::App* sub) {
    add_value(sub, "--label", "K=V", options.labels, "A label of the record, for selectors; K- removes it");
    add_value(sub, "--value", "K=V", options.values, "Text for ${hubtether.values.K} in bundles; K- removes it");
    return sub;
  }

  CLI::App* with_choice(CLI::App* sub) {
    add_value(sub, "--workers", "A,B", options.workers, "Only these workers");
    sub->add_option_function<std::string>(
           "-l,--selector", [this](const std::string& given) { options.selector = given; },
           "Only the workers whose records have these labels")
        ->type_name("SELECTOR")
        ->excludes("--workers");
    return sub;
  }

  CLI::App* with_question(CLI::App* sub) {
    sub->add_flag("-y,--yes", options.yes, "Do not ask");
    sub->add_flag("--dry-run", options.dry_run, "Only show what would happen");
    return sub;
  }

  void with_duration(CLI::App* sub) {
    add_value(sub, "--for", "DURATION", options.duration, "How long (default 1h, at most 168h)");
  }

  CLI::App* with_request(CLI::App* sub) {
    add_value(sub, "--timeout", "DURATION", options.timeout, "How long to wait for the workers (default 1m)");
    return with_question(with_choice(sub));
  }

  CLI::App* with_expiry(CLI::App* sub) {
    add_value(sub, "--expires", "DURATION", options.expires,
              "How long it waits for a worker that is off (default 24h, at most 168h)");
    return sub;
  }

  CLI::App* with_selection(CLI::App* sub) {
    with_objects(sub)->add_flag("--dry-run", options.dry_run, "Only show which holds that is");
    return sub;
  }

  CLI::App* with_objects(CLI::App* sub) {
    sub->add_option("OBJECT", options.holds.objects, "KIND/NAME")->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add_value(sub, "-n,--namespace", "NAME", options.holds.ns, "The objects' namespace");
    add_value(sub, "--rule", "NAME", options.holds.rule, "Every hold of this rule");
    sub->add_flag("--all", options.all, "Every hold");
    return sub;
  }

  CLI::App* with_hub(CLI::App* sub) {
    sub->add_option("HUB", options.hub, "A hub's name in the config")->required();
    return sub;
  }

  CLI::App* with_login(CLI::App* sub, const char* help) {
    add_value(sub, "--kubeconfig", "FILE", options.kubeconfig, help);
    add_value(sub, "--context", "NAME", options.context, "A context in that kubeconfig, or else in $KUBECONFIG");
    return sub;
  }

  CLI::App* with_worker_login(CLI::App* sub) {
    return with_login(sub, "Your own kubeconfig for the worker, instead of the agent's");
  }
};

// As `hubtether TOPIC --help` prints it.
int print_help(const CLI::App& app, const std::vector<std::string>& topic) {
  const CLI::App* command = &app;
  std::string path = app.get_name();
  for (const std::string& word : topic) {
    const auto found = command->get_subcommands([&](const CLI::App* sub) { return sub->get_name() == word; });
    if (found.empty()) return complain(misuse, "there is no command \"" + word + "\"; see hubtether --help");
    path += " " + word;
    command = found[0];
  }
  std::fputs(command->get_formatter()->make_help(command, path, CLI::AppFormatMode::Normal).c_str(), stdout);
  return fine;
}

}  // namespace

tl::expected<Invocation, int> parse_command_line(int argc, const char* const* argv) {
  const auto parser = std::make_unique<Parser>();
  if (argc > 2 && std::string_view(argv[1]) == "__complete")  // an unfinished line does not parse
    return tl::unexpected(print_completions(parser->app, {argv + 2, argv + argc}) ? fine : finding);
  try {
    parser->app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return tl::unexpected(parser->app.exit(help));
  } catch (const CLI::ParseError& mistake) {
    return tl::unexpected(complain(misuse, std::string(mistake.what()) + "; see hubtether --help"));
  }
  if (parser->app.got_subcommand("help")) return tl::unexpected(print_help(parser->app, parser->topic));
  if (parser->app.got_subcommand("__man")) {
    print_man_page(parser->app);
    return tl::unexpected(fine);
  }
  if (!parser->chosen) {
    std::fputs(parser->app.help().c_str(), stderr);  // or that of `fleet`, if it stands alone
    return tl::unexpected(misuse);
  }
  parser->options.own_login = !parser->options.kubeconfig.empty() || !parser->options.context.empty();
  return Invocation{parser->options, *parser->chosen, parser->needs};
}

}  // namespace hubtether::cli
