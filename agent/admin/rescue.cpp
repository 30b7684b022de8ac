#include <fmt/core.h>

#include "dry_run.h"
#include "hubtether/admin/inspect.h"
#include "hubtether/apply/rebuild.h"

namespace hubtether::admin {
namespace {

class Rescue {
 public:
  Rescue(Session& session, const plan::View& view, std::string hub, bool with_secrets)
      : session_(session), view_(view), hub_(std::move(hub)), with_secrets_(with_secrets) {}

  Task<std::vector<RescuedSource>> run() {
    for (const report::Difference& difference : report::differences_under(view_, 0)) {
      if (difference.action == plan::Action::prune || difference.is_rollback) co_await take(difference);
    }
    for (const table::Entry& entry : view_.objects.entries()) {
      if (const auto rule = lacking_rule_of_kept(entry)) co_await take({&entry, plan::Action::prune, *rule});
    }
    if (!has_found_any_) note(hub_ + " lacks nothing, and has nothing older");
    co_return std::move(sources_);
  }

 private:
  // An object that is marked to be kept would not be pruned, but the hub may lack it all the same.
  std::optional<std::size_t> lacking_rule_of_kept(const table::Entry& entry) const {
    const auto rule = entry.first.side == rules::Side::worker ? rule_of(view_, entry) : std::nullopt;
    const bool lacks = rule && entry.second.live->keep && entry.second.winner(0) == nullptr;
    return lacks && view_.rules[*rule].each && view_.cache_of(*rule).state.whole() ? rule : std::nullopt;
  }

  void cannot_rebuild(const rules::Key& key, const std::string& why) const {
    note("cannot rebuild the source of " + key.str() + ": " + why);
  }

  Task<> take(report::Difference difference) {
    has_found_any_ = true;
    const auto& [key, state] = *difference.entry;
    const rules::Rule& rule = view_.rules[difference.rule];
    const table::HubDesired* older = state.winner(0);
    if (!rule.each) {
      const std::string source = older != nullptr ? older->object->source + " is older" : "no source has it";
      co_return cannot_rebuild(
          key, fmt::format("it comes from rule {}, which is no mirror; on {}, {}", rule.name, hub_, source));
    }
    // A mirror of every namespace keeps the source's, unless it puts all objects into one.
    std::string ns = key.ns.empty() ? "" : rule.each->sources.ns;
    if (ns.empty() && older != nullptr) ns = older->object->source;
    if (ns.empty() && rule.targets.front().ns.empty()) ns = key.ns;

    if (!state.live || state.live->terminating) {
      note(fmt::format("delete on {}, which has missed that: kubectl delete {}{} {}{}", hub_, lowercase(key.kind),
                       key.group.empty() ? "" : "." + key.group, key.name, ns.empty() ? "" : " -n " + ns));
    } else if (ns.empty() && !key.ns.empty()) {
      cannot_rebuild(key, "the worker does not show which namespace it was in");
    } else if (key.kind == "Secret" && key.group.empty() && !with_secrets_) {
      note(key.str() + " is left out; --secrets prints it, with its data");
    } else {
      co_await rebuild(key, rule, ns, older != nullptr ? older->object.get() : nullptr);
    }
  }

  Task<> rebuild(const rules::Key& key, const rules::Rule& rule, std::string ns, const apply::DesiredObject* older) {
    const auto resource = co_await worker_.discover(rule.each->sources.api_version, key.kind, {});
    Result<Json> live = resource.map([](const kube::Resource&) { return Json(); });
    if (resource) live = co_await worker_.get(resource->path(key.ns, key.name), {});
    if (!live) co_return session_.error("cannot read " + key.str() + ": " + live.error().message);
    const auto [manifest, before, is_exact] = apply::rebuild_source(*live, rule, ns, older, view_.objects.owner());
    if (!is_exact) note(key.str() + " is printed as it is now, with changes that were made on the worker");
    sources_.push_back({manifest, before});
  }

  void note(const std::string& message) const { session_.tell(Notice::note, message); }

  Session& session_;
  kube::Client& worker_ = session_.worker->client();
  const plan::View& view_;
  std::string hub_;
  bool with_secrets_, has_found_any_ = false;
  std::vector<RescuedSource> sources_;
};

}  // namespace

Task<std::vector<RescuedSource>> rescue(Session& session, std::size_t hub, bool with_secrets) {
  DryRun dry_run(session, {hub});
  if (const auto ran = co_await dry_run.run(); !ran) {
    session.error(ran.error().message);
    co_return std::vector<RescuedSource>();
  }
  auto sources = co_await Rescue(session, dry_run.view(), session.hubs[hub].name(), with_secrets).run();
  const DryRun::Errors errors = dry_run.errors();
  for (const std::string& error : errors.of_rules) session.error(error);
  for (const std::string& error : errors.of_objects) session.tell(Notice::note, error);
  co_return sources;
}

}  // namespace hubtether::admin
