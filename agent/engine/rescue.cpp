#include "hubtether/engine/rescue.h"

#include "hubtether/apply/rebuild.h"
#include "hubtether/rules/bundle.h"

namespace hubtether::engine {
namespace {

constexpr int max_reads = 5;  // of one object
constexpr const char* withdrawn = "an earlier hub seems to have dropped it, so its prune may only need approval";

// What is needed of the table, which may change while the worker is read.
struct MirroredObject {
  rules::Key key;
  std::size_t rule;
  apply::DesiredPtr older;
  bool is_on_worker, was_withdrawn;
};

std::vector<rules::Offer> offers_from(const StoredSnapshot& stored, const Snapshot& on_hub, const rules::Rule& rule) {
  const Snapshot& kept = stored.snapshot;
  std::vector<rules::Offer> offers;
  for (const Snapshot::Source& source : kept.sources) {
    const Snapshot::Source* older = on_hub.find(source.ref);
    // The worker cannot tell whether a bundle that stands for it on neither side is older.
    if (on_hub.has(source) || (older != nullptr && !older->stands && !source.stands)) continue;
    rules::Offer& offer =
        offers.emplace_back(rules::Offer{rule.name, source.ref, rules::authored_part(source.object.unpack())});
    if (older == nullptr) continue;
    offer.replaces = seen_by(rule, older->object.unpack());
    Json before = rules::authored_part(older->object.unpack());
    if (apply::needs_removals(before, offer.manifest)) offer.before = std::move(before);
  }
  for (const auto& [ref, object, stands] : on_hub.sources) {
    const rules::Revision revision = rules::revision_of(object.summary()).value_or(0);
    const bool would_stand = (stands || (revision > 0 && revision < on_hub.revision())) && revision >= kept.revision();
    if (would_stand && ref.kind == stored.group.kind && kept.find(ref) == nullptr)
      offers.push_back({rule.name, ref, {}, seen_by(rule, object.unpack())});
  }
  return offers;
}

class Search {
 public:
  Search(Engine& engine, std::size_t hub, RescueSink sink)
      : engine_(engine), hub_(hub), sink_(std::move(sink)), missed_(report::missed_by(view_, hub)) {}

  Task<Result<>> run(Stop stop) {
    for (const auto& [group, stored] : engine_.archive().kept()) {
      if (!take_kept(stored)) co_return Result<>();
    }
    for (const MirroredObject& object : sort_out_objects()) {
      const auto offer = co_await rebuild(object, stop);
      if (!offer) co_return fail("cannot read " + object.key.str(), offer.error());
      if (*offer && !sink_.offer(**offer)) break;
    }
    co_return Result<>();
  }

 private:
  bool is_listed(std::size_t rule) const { return view_.caches.of_hub(hub_)[rule].state.whole(); }

  bool take_kept(const StoredSnapshot& stored) {
    const auto on_hub = engine_.archive().snapshot(hub_, stored.group);
    const Lag lag = on_hub ? Lag::of(*on_hub, stored.snapshot, missed_) : Lag();
    if (!lag.is_behind) return true;
    const rules::Rule& rule = view_.rules[stored.group.rule];
    auto offers = lag.has_moved_on ? std::vector<rules::Offer>() : offers_from(stored, *on_hub, rule);
    if (hub_ == view_.objects.followed() && stored.held_on == view_.holds.ledger().hub) {
      for (rules::Offer& offer : offers) {
        if (offer.replaces != Digest() && !stored.held_against.contains(offer.replaces))
          offer.doubt = "it has been edited on the hub while it was held";
      }
    }
    const std::string source = stored.group.kind + " " + stored.group.key;
    const std::string why =
        lag.has_moved_on ? source + " has changed on the hub since, or a hold of it was decided; mend it there"
        : offers.empty() ? source + " is the same on the hub; compare the labels and values of the worker's record"
                         : "";
    for (const Snapshot* version : {&stored.snapshot, &*on_hub}) {
      for (const Snapshot::Object& each : version->objects) explained_.emplace(each.key, why);
    }
    return std::ranges::all_of(offers, [this](rules::Offer& offer) { return sink_.offer(std::move(offer)); });
  }

  std::vector<MirroredObject> sort_out_objects() {
    std::vector<MirroredObject> mirrored;
    for (const auto& [id, missed] : missed_) {
      if (!missed.rule || !is_listed(*missed.rule)) continue;
      const auto& [key, state] = *missed.entry;
      const rules::Rule& rule = view_.rules[*missed.rule];
      const table::HubDesired* older = state.winner(hub_);
      const bool was_withdrawn = view_.guard.was_withdrawn(*missed.entry);
      if (rule.each) {
        // A source that fails has a mistake, and is there all the same.
        if (older == nullptr || !rules::is_at_rest(older->object->mode))
          mirrored.push_back({key, *missed.rule, older != nullptr ? older->object : nullptr,
                              state.standing() != nullptr, was_withdrawn});
      } else if (was_withdrawn && !explained_.contains(id)) {
        sink_.loss({key.str(), withdrawn});
      } else if (const std::string why = explained_.contains(id) ? explained_.at(id) : why_not_kept(rule, older);
                 !why.empty()) {
        sink_.loss({key.str(), why});
      }
    }
    std::ranges::sort(mirrored, {}, &MirroredObject::key);
    return mirrored;
  }

  static std::string why_not_kept(const rules::Rule& rule, const table::HubDesired* older) {
    const std::string state = older != nullptr ? older->object->source + " gives older content" : "no source has it";
    return "in rule " + rule.name + ", " + state +
           (rule.keeps_sources ? ", and the worker has kept no other; if the hub has missed a label or a value, run "
                                 "`hubtether fleet set`, and else ship it again"
                               : ", and only the hub's controller can make it");
  }

  Task<Result<std::optional<rules::Offer>>> rebuild(const MirroredObject& object, Stop stop) {
    const auto& [key, index, older, is_on_worker, was_withdrawn] = object;
    const rules::Rule& rule = view_.rules[index];
    // A mirror of every namespace keeps the source's, unless it puts all objects into one.
    std::string ns = key.ns.empty() ? "" : rule.each->sources.ns;
    if (ns.empty() && older) ns = older->source;
    if (ns.empty() && rule.targets.front().ns.empty()) ns = key.ns;
    rules::Offer offer{rule.name, {rule.each->sources.api_version, key.kind, ns, key.name}};
    if (older) offer.replaces = Digest::of(older->body);
    if (!is_on_worker) co_return offer;
    if (ns.empty() && !key.ns.empty()) {
      sink_.loss({key.str(), "the worker does not show which namespace it was in"});
      co_return std::nullopt;
    }
    kube::Client& worker = engine_.informers().client(rules::Side::worker, 0);
    const auto resource = co_await worker.discover(offer.source.api_version, key.kind, stop);
    if (!resource) co_return fail(resource.error());
    auto live = co_await worker.get(resource->path(key.ns, key.name), stop);
    for (int attempt = 1; attempt < max_reads && !live && live.error().fault != Fault::not_found; ++attempt)
      live = co_await worker.get(resource->path(key.ns, key.name), stop);  // the client waits out a 429
    if (!live && live.error().fault == Fault::not_found) co_return std::nullopt;
    if (!live) co_return fail(live.error());
    apply::RebuiltSource rebuilt = apply::rebuild_source(*live, rule, ns, older.get(), view_.objects.owner());
    offer.manifest = std::move(rebuilt.manifest);
    offer.before = std::move(rebuilt.before);
    if (!rebuilt.is_exact) offer.doubt = "it has changes that were made on the worker";
    if (was_withdrawn) offer.doubt = withdrawn;
    co_return offer;
  }

  Engine& engine_;
  const plan::View& view_ = engine_.planner().view();
  const std::size_t hub_;
  const RescueSink sink_;
  MissedObjects missed_;                              // of use only until the first read
  std::map<holds::ObjectId, std::string> explained_;  // by a kept source: why it is not offered, if it is not
};

}  // namespace

Task<Result<>> find_missed_sources(Engine& engine, std::size_t hub, RescueSink sink, Stop stop) {
  co_return co_await Search(engine, hub, std::move(sink)).run(std::move(stop));
}

}  // namespace hubtether::engine
