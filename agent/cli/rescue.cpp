// `rescue`: prints the sources that a hub lacks or has older, rebuilt from the worker, for `kubectl apply` on that hub.
#include <fmt/core.h>

#include <cstdio>

#include "commands.h"
#include "dry_run.h"
#include "hubtether/apply/rebuild.h"
#include "hubtether/core/yaml.h"
#include "output.h"

namespace hubtether::cli {
namespace {

class Rescue {
 public:
  Rescue(const plan::View& view, kube::Client& worker, const Options& options)
      : view_(view), worker_(worker), options_(options) {}

  Task<int> run() {
    for (const report::Difference& difference : report::differences_under(view_, 0)) {
      if (difference.action == plan::Action::prune || difference.is_rollback) co_await take(difference);
    }
    for (const table::Entry& entry : view_.objects.entries()) {
      if (const auto rule = lacking_rule_of_kept(entry)) co_await take({&entry, plan::Action::prune, *rule});
    }
    if (!has_found_any_) complain(fine, options_.hub + " lacks nothing, and has nothing older");
    co_return status_;
  }

 private:
  // An object that is marked to be kept would not be pruned, but the hub may lack it all the same.
  std::optional<std::size_t> lacking_rule_of_kept(const table::Entry& entry) const {
    const auto rule = entry.first.side == rules::Side::worker ? rule_of(view_, entry) : std::nullopt;
    const bool lacks = rule && entry.second.live->keep && entry.second.winner(0) == nullptr;
    return lacks && view_.rules[*rule].each && view_.cache_of(*rule).state.whole() ? rule : std::nullopt;
  }

  void cannot_rebuild(const rules::Key& key, const std::string& why) const {
    complain(fine, "cannot rebuild the source of " + key.str() + ": " + why);
  }

  Task<> take(report::Difference difference) {
    has_found_any_ = true;
    const auto& [key, state] = *difference.entry;
    const rules::Rule& rule = view_.rules[difference.rule];
    const table::HubDesired* older = state.winner(0);
    if (!rule.each) {
      const std::string source = older != nullptr ? older->object->source + " is older" : "no source has it";
      co_return cannot_rebuild(
          key, fmt::format("it comes from rule {}, which is no mirror; on {}, {}", rule.name, options_.hub, source));
    }
    // A mirror of every namespace keeps the source's, unless it puts all objects into one.
    std::string ns = key.ns.empty() ? "" : rule.each->sources.ns;
    if (ns.empty() && older != nullptr) ns = older->object->source;
    if (ns.empty() && rule.targets.front().ns.empty()) ns = key.ns;

    if (!state.live || state.live->terminating) {
      complain(fine, fmt::format("delete on {}, which has missed that: kubectl delete {}{} {}{}", options_.hub,
                                 lowercase(key.kind), key.group.empty() ? "" : "." + key.group, key.name,
                                 ns.empty() ? "" : " -n " + ns));
    } else if (ns.empty() && !key.ns.empty()) {
      cannot_rebuild(key, "the worker does not show which namespace it was in");
    } else if (key.kind == "Secret" && key.group.empty() && !options_.secrets) {
      complain(fine, key.str() + " is left out; --secrets prints it, with its data");
    } else {
      co_await print_source(key, rule, ns, older != nullptr ? older->object.get() : nullptr);
    }
  }

  Task<> print_source(const rules::Key& key, const rules::Rule& rule, std::string ns,
                      const apply::DesiredObject* older) {
    const auto resource = co_await worker_.discover(rule.each->sources.api_version, key.kind, {});
    Result<Json> live = resource.map([](const kube::Resource&) { return Json(); });
    if (resource) live = co_await worker_.get(resource->path(key.ns, key.name), {});
    if (!live) {
      status_ = complain(finding, "cannot read " + key.str() + ": " + live.error().message);
      co_return;
    }
    const auto [manifest, before, is_exact] = apply::rebuild_source(*live, rule, ns, older);
    if (!is_exact) complain(fine, key.str() + " is printed as it is now, with changes that were made on the worker");
    // kubectl removes only what it has applied itself.
    if (!before.is_null())
      print(before, "# As the hub has it now, so that kubectl removes what the next document drops.\n");
    print(manifest);
  }

  static void print(const Json& manifest, const std::string& comment = "") {
    std::fputs(("---\n" + comment + to_yaml(manifest)).c_str(), stdout);
  }

  const plan::View& view_;
  kube::Client& worker_;
  const Options& options_;
  bool has_found_any_ = false;
  int status_ = fine;
};

}  // namespace

Task<int> rescue(const config::Config& config, const Options& options) {
  Scope scope;
  kube::Client hub(config.hubs[*config.find_hub(options.hub)].access, net::Peer::hub, scope);
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  DryRun dry_run(config, {{options.hub, &hub}}, worker, scope);
  const auto surveyed = co_await dry_run.run();
  int status = surveyed ? fine : complain(finding, surveyed.error().message);
  if (surveyed) {
    Rescue rescuing(dry_run.view(), worker, options);
    status = co_await rescuing.run();
    for (const std::string& error : dry_run.rule_errors()) status = complain(finding, error);
    for (const std::string& error : dry_run.object_errors()) complain(fine, error);
  }
  co_await scope.close();
  co_return status;
}

}  // namespace hubtether::cli
