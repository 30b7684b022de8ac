#include "hubtether/engine/targets.h"

#include <algorithm>

#include "hubtether/core/names.h"
#include "hubtether/table/unknown_fields.h"

namespace hubtether::engine {
namespace {

using rules::Side;

constexpr Duration unused_kind_check = 1min;

std::set<std::string> places_of(const std::vector<rules::Rule>& rules) {
  std::set<std::string> places;
  for (const rules::Rule& rule : rules) {
    if (rule.any_kind && rule.namespaces.empty()) return {""};
    places.insert(rule.namespaces.begin(), rule.namespaces.end());
  }
  return places.empty() ? std::set<std::string>{""} : places;
}

bool differ_only_in_version(const table::Kinds::value_type& one, const table::Kinds::value_type& other) {
  return one.second == other.second && group_of(one.first) == group_of(other.first);
}

// Seeing a whole namespace saves a read before each create. A hub's is shared with the fleet, and too large for that.
bool is_exhaustive(const rules::WatchSpec& target) {
  return target.side == Side::worker && !target.ns.empty() && target.label_selector.empty();
}

}  // namespace

class Targets::Watch final : kube::Informer::Subscriber {
 public:
  Watch(Targets& targets, rules::WatchSpec spec, std::shared_ptr<kube::Informer> informer)
      : targets_(targets), spec_(std::move(spec)), informer_(std::move(informer), *this) {
    state_changed();
  }

  CacheState state() const { return informer_->state(); }

 private:
  table::ObjectTable& objects() const { return targets_.planner_.objects(); }

  bool learns_from_writes() const override { return true; }

  void list_started(const kube::Resource& resource) override {
    if (spec_.side == Side::worker) {
      const auto kind = std::pair(group_of(resource.api_version), resource.kind);
      if (targets_.namespaced_.insert_or_assign(kind, resource.namespaced).second) ++targets_.lists_;
    }
    list_began_ = objects().next_sequence();
  }

  void listed(Json object) override { objects().set_live(spec_.side, object, list_began_); }

  void list_finished() override {
    objects().end_list(spec_, is_exhaustive(spec_), informer_->version(), list_began_);
    ++targets_.lists_;
  }

  void changed(Json object, bool deleted) override {
    deleted ? objects().remove_live(spec_.side, object) : objects().set_live(spec_.side, object);
    targets_.changed_.notify();
  }

  void state_changed() override {
    targets_.planner_.caches().set_target(spec_, {state(), is_exhaustive(spec_)});
    // A server ends a kind's watches when its CRD changes, and all of them when it is upgraded.
    if (state().watching() && !is_open_) table::probe_unknown_fields(objects(), spec_);
    is_open_ = state().watching();
    targets_.changed_.notify();
  }

  Targets& targets_;
  const rules::WatchSpec spec_;
  Sequence list_began_ = 0;
  bool is_open_ = false;
  kube::Subscription informer_;
};

Targets::Targets(Informers& informers, plan::Planner& planner, table::Kinds kinds, Signal& changed)
    : informers_(informers),
      planner_(planner),
      changed_(changed),
      places_(places_of(planner.view().rules)),
      kinds_(std::move(kinds)) {}

Targets::~Targets() = default;

void Targets::open(const rules::WatchSpec& spec) {
  if (watches_.contains(spec)) return;
  const table::ObjectTable& objects = planner_.objects();
  rules::WatchSpec watched = spec;
  if (!is_exhaustive(spec)) watched.label_selector = objects.owner().selector(spec.side);
  watches_[spec] = std::make_unique<Watch>(*this, spec, informers_.get(watched, *objects.followed()));
}

// After the rule's own list, so that each live object is compared as it arrives and need not be read again.
void Targets::update(MonoTime now) {
  const plan::View& view = planner_.view();
  for (std::size_t rule = 0; rule < view.rules.size(); ++rule) {
    if (view.cache_of(rule).state.loading()) continue;
    for (const rules::WatchSpec& target : view.rules[rule].targets) open(target);
    if (view.rules[rule].any_kind) open_kinds();
  }
  drop_unused_kinds(now);
}

// One watch serves all versions of a kind. Another version is tried only while no watched one is served.
void Targets::open_kinds() {
  const auto is_out_of_reach = [&](const Kind& kind) {
    return !places_.contains("") && namespaced(group_of(kind.first), kind.second) == false;
  };
  for (const auto& [rule, desired] : desired_kinds_) {
    for (const Kind& kind : desired) {
      const auto may_serve = [&](const Kind& known) {
        return differ_only_in_version(known, kind) && !state_of(known).not_served();
      };
      if (std::ranges::none_of(kinds_, may_serve) && !is_out_of_reach(kind)) kinds_.insert(kind);
    }
  }
  for (const Kind& kind : table::Kinds(kinds_)) {
    for (const rules::WatchSpec& spec : specs_of(kind)) open(spec);
    const auto serves = [&](const Kind& other) {
      return differ_only_in_version(other, kind) && state_of(other).whole();
    };
    if (is_out_of_reach(kind) || (state_of(kind).not_served() && std::ranges::any_of(kinds_, serves))) drop(kind);
  }
}

std::vector<rules::WatchSpec> Targets::specs_of(const Kind& kind) const {
  std::vector<rules::WatchSpec> specs;
  specs.reserve(places_.size());
  for (const std::string& ns : places_) specs.push_back({Side::worker, kind.first, kind.second, ns});
  return specs;
}

// Whole only if it is so in every place.
CacheState Targets::state_of(const Kind& kind) const {
  CacheState state;
  for (const rules::WatchSpec& spec : specs_of(kind)) {
    const auto watch = watches_.find(spec);
    state = watch != watches_.end() ? watch->second->state() : CacheState{};
    if (!state.whole()) break;
  }
  return state;
}

void Targets::drop(const Kind& kind) {
  for (const rules::WatchSpec& target : specs_of(kind)) {
    const auto names_it = [&](const rules::Rule& rule) { return std::ranges::count(rule.targets, target) > 0; };
    if (std::ranges::any_of(planner_.view().rules, names_it)) continue;
    planner_.caches().drop_target(target);
    watches_.erase(target);
  }
  kinds_.erase(kind);
}

void Targets::drop_unused_kinds(MonoTime now) {
  if (now - kinds_checked_at_ < unused_kind_check || !is_loaded(planner_.view(), table::Lists::whole_or_not_served))
    return;
  kinds_checked_at_ = now;
  for (const Kind& kind : table::Kinds(kinds_)) {
    const rules::WatchSpec target{Side::worker, kind.first, kind.second};
    const auto uses_it = [&](const table::Entry& entry) {
      const table::ObjectState& object = entry.second;
      return entry.first.subresource.empty() && target.covers(entry.first) &&
             (!object.desired.empty() || !object.live || object.live->owned);
    };
    const CacheState state = state_of(kind);
    if ((state.whole() || state.not_served()) && std::ranges::none_of(planner_.objects().entries(), uses_it))
      drop(kind);
  }
}

void Targets::leave_hub() {
  desired_kinds_.clear();
  std::erase_if(watches_, [&](const auto& watch) {
    if (watch.first.side == Side::hub) planner_.caches().drop_target(watch.first);
    return watch.first.side == Side::hub;
  });
}

std::optional<bool> Targets::namespaced(const std::string& group, const std::string& kind) const {
  const auto found = namespaced_.find({group, kind});
  return found == namespaced_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace hubtether::engine
