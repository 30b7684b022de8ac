#include <algorithm>

#include "hubtether/engine/rule_runner.h"
#include "hubtether/plan/report.h"
#include "hubtether/plan/source_tracker.h"

namespace hubtether::engine {
namespace {

using Phase = CacheState::Phase;
using rules::Side;

constexpr Duration outcome_spacing = 100ms;  // outcomes change with every write, and a report need not

// A rendering holds the event loop. Busy inputs would start one on every turn, and polls would time out.
// The rest is kept short, as an object that waits for others needs several renderings in a row.
Duration rest_after(Duration rendering) { return std::max(rendering, std::min<Duration>(4 * rendering, 500ms)); }

// A single named object, such as a mapped Secret or a patch's target, gives content to what a source names. Only a
// collection can bring a new source, so only collections matter to a prune.
bool may_hold_sources(const rules::WatchSpec& spec) { return spec.name.empty(); }

class RenderingRunner final : public RuleRunner, rules::Inputs {
 public:
  RenderingRunner(plan::Origin origin, plan::Planner& planner, const HubFacts& hub, Stores& stores, Targets& targets)
      : origin_(origin),
        rule_(planner.view().rules[origin.rule]),
        planner_(planner),
        hub_(hub),
        stores_(stores),
        targets_(targets),
        tracker_(planner.objects(), origin, rule_) {}

  std::optional<MonoTime> refresh(MonoTime now) override {
    const bool outcomes_due = !last_.outcomes.empty() && now >= std::max(outcomes_at_, rested_at_);
    if (outcomes_due) outcomes_at_ = now + outcome_spacing;
    const bool due =
        is_urgent(now) || (now >= rested_at_ && inputs_changed(now)) || (outcomes_due && outcomes_changed());
    if (due) {
      const MonoTime began = runtime::now();
      render(now);
      while (pass_milestones()) render(now);
      if (result_.whole()) gaps_ = {};  // only now: a milestone may be from before the gap
      rested_at_ = runtime::now() + rest_after(runtime::now() - began);
    }
    planner_.caches().set_state(origin_, state());
    // While the runner rests, the planner has not seen what has arrived, so nothing is proven to it.
    if (inputs_changed(now)) return std::max(rested_at_, now);
    if (const Sequence wanted = planner_.proof_wanted(origin_.rule); wanted > 0 && result_.whole()) {
      planner_.caches().set_proven(origin_, proven());
      if (proven() >= wanted) pruning_until_ = now + plan::Orphan::proof_lasts;
    }

    // Whatever caused this call may have changed an outcome, so they are looked at once more.
    if (last_.outcomes.empty() || (outcomes_due && !due)) return last_.again_at;
    return std::min(last_.again_at.value_or(MonoTime::max()), std::max(outcomes_at_, rested_at_));
  }

  void followed() override {
    gaps_ = {true, true};  // what changed while this hub stood by was not seen on the followed hub
    last_.target_lists.reset();
  }

  void request_proof(Sequence token) override {
    for (const auto& [spec, input] : inputs_) {
      if (may_hold_sources(spec)) input.store->informer()->request_proof(token);
    }
  }

 private:
  struct Input {
    std::shared_ptr<Store> store;
    std::uint64_t revision = 0, gaps = 0;  // as last rendered
  };

  // What the last rendering depended on, besides its collections.
  struct Dependencies {
    std::uint64_t hub_revision = 0, records = 0;
    std::optional<std::uint64_t> target_lists;
    std::optional<rules::HubAccess> access;
    std::vector<std::pair<plan::DesiredObject, rules::Outcome>> outcomes;
    std::optional<MonoTime> again_at;
  };

  bool is_followed() const { return planner_.objects().followed() == origin_.hub; }

  // What must be rendered before the next write: a switch, news of which kinds are namespaced, and a source that may
  // have returned while its object is about to be pruned.
  bool is_urgent(MonoTime now) const {
    const auto source_changed = [](const auto& input) {
      return input.first.side == Side::hub && may_hold_sources(input.first) &&
             input.second.revision != input.second.store->revision();
    };
    return is_followed() && (last_.target_lists != targets_.lists() ||
                             (now < pruning_until_ && std::ranges::any_of(inputs_, source_changed)));
  }

  bool inputs_changed(MonoTime now) const {
    const auto changed = [](const auto& input) { return input.second.revision != input.second.store->revision(); };
    return last_.hub_revision != hub_.revision || (last_.again_at && now >= *last_.again_at) ||
           (last_.access && *last_.access != access_of(*hub_.credentials)) || std::ranges::any_of(inputs_, changed);
  }

  bool outcomes_changed() const {
    return std::ranges::any_of(last_.outcomes, [&](const auto& asked) {
      return plan::outcome_of(planner_.view(), asked.first) != asked.second;
    });
  }

  // The last rendering's state, but `watching` only while every collection is.
  CacheState state() const {
    CacheState state = result_;
    for (const auto& [spec, input] : inputs_) {
      const CacheState of_input = input.store->informer()->state();
      if (state.error.empty() && !of_input.failing()) state.error = of_input.error;
      const bool unwatched = may_hold_sources(spec) && !of_input.watching() && !of_input.not_served();
      if (state.watching() && unwatched) state.phase = Phase::listed;
    }
    return state;
  }

  // The record is an input too: its labels choose the SelectorSyncSets.
  Sequence proven() const {
    Sequence least = hub_.read_at;
    for (const auto& [spec, input] : inputs_) {
      if (may_hold_sources(spec)) least = std::min(least, input.store->informer()->proven());
    }
    return least;
  }

  void render(MonoTime now) {
    if (last_.records != hub_.records) gaps_ = {true, true};
    for (auto& [spec, input] : inputs_) {
      gaps_.at(static_cast<std::size_t>(spec.side)) |= may_hold_sources(spec) && input.gaps < input.store->gaps();
      input.revision = input.store->revision();
      input.gaps = std::max(input.gaps, input.store->gaps());
    }
    last_ = {hub_.revision, hub_.records, targets_.lists()};
    outcomes_at_ = now + outcome_spacing;

    result_ = {};
    rules::Rendering rendering;
    try {
      if (!hub_.record.is_null()) {
        rendering = rule_.render(*this);
        result_ = state_of_snapshots();
      }
    } catch (const Json::exception& error) {
      result_ = {Phase::failed, unexpected_shape(error).message};
    }
    result_.whole() ? publish(std::move(rendering), now) : planner_.caches().set_failures(origin_, {});
    snapshots_.clear();
  }

  CacheState state_of_snapshots() const {
    bool loading = false;
    for (const auto& [spec, snapshot] : snapshots_) {
      CacheState state = inputs_.at(spec).store->informer()->state();
      // A hub in trouble fails some lists and not others. A rendering from the rest could undo what they had settled.
      if (spec.side == Side::hub && state.phase == Phase::failed) return state;
      loading |= state.loading();
    }
    return {loading ? Phase::loading : Phase::watching};
  }

  void publish(rules::Rendering rendering, MonoTime now) {
    std::erase_if(inputs_, [&](const auto& input) { return !snapshots_.contains(input.first); });
    if (rendering.again_after) last_.again_at = now + *rendering.again_after;
    if (rule_.any_kind && is_followed()) targets_.set_desired_kinds(origin_.rule, owned_kinds(rendering));

    plan::SourceFailures failures = tracker_.update(std::move(rendering.sources), gaps_);
    failures.blind = std::ranges::any_of(snapshots_, [](const auto& read) {
      return may_hold_sources(read.first) && read.second.state == rules::Collection::State::failed;
    });
    planner_.caches().set_failures(origin_, std::move(failures));
  }

  static plan::Kinds owned_kinds(const rules::Rendering& rendering) {
    plan::Kinds kinds;
    for (const auto& [name, source] : rendering.sources) {
      for (const rules::Desired& desired : source.objects) {
        if (rules::is_owned(desired.mode)) kinds.emplace(desired.api_version, desired.key.kind);
      }
    }
    return kinds;
  }

  bool pass_milestones() {
    if (!result_.whole() && !hub_.record.is_null()) return false;
    bool any = false;
    for (const auto& [spec, input] : inputs_) any |= input.store->pass_milestones();
    return any;
  }

  // rules::Inputs

  const rules::Collection& read(const rules::WatchSpec& spec) override {
    if (const auto known = snapshots_.find(spec); known != snapshots_.end()) return known->second;
    Input& input = inputs_[spec];
    if (!input.store) {
      const std::shared_ptr<Store> store = stores_.get(spec, origin_.hub);
      input = {store, store->revision(), std::max<std::uint64_t>(store->gaps(), 1)};  // a first list is no gap
    }
    return snapshots_[spec] = input.store->snapshot();
  }

  rules::Outcome outcome(const rules::Desired& entry) override {
    if (!is_followed()) return {};
    plan::DesiredObject desired(entry, origin_.rule, rule_);
    std::string().swap(desired.body);  // its digest is enough
    const rules::Outcome outcome = plan::outcome_of(planner_.view(), desired);
    last_.outcomes.emplace_back(std::move(desired), outcome);
    return outcome;
  }

  const rules::HubAccess& access() override {
    return last_.access ? *last_.access : last_.access.emplace(access_of(*hub_.credentials));
  }

  std::optional<bool> namespaced(const std::string& group, const std::string& kind) override {
    return targets_.namespaced(group, kind);
  }

  bool owns(const Json& object) override { return planner_.objects().owner().owns(Side::worker, object); }
  const Json& record() override { return hub_.record; }
  std::optional<Tenure> tenure() override { return hub_.tenure; }
  WallTime now() override { return runtime::wall_time(); }
  std::any& memo() override { return memo_; }

  plan::Origin origin_;
  const rules::Rule& rule_;
  plan::Planner& planner_;
  const HubFacts& hub_;
  Stores& stores_;
  Targets& targets_;
  plan::SourceTracker tracker_;

  std::map<rules::WatchSpec, Input> inputs_;
  std::map<rules::WatchSpec, rules::Collection> snapshots_;  // only during a rendering
  std::any memo_;
  Dependencies last_;
  CacheState result_;  // of the last rendering; it was published if this is whole
  plan::SourceTracker::Gaps gaps_{true, true};
  MonoTime outcomes_at_, rested_at_, pruning_until_;
};

}  // namespace

rules::HubAccess access_of(const kube::Credentials& credentials) {
  const kube::Secrets& secrets = credentials.current();
  const kube::Route& route = credentials.route();
  return {.endpoint = route.endpoint.str(),
          .ca = secrets.tls.ca.value_or(""),
          .token = secrets.token,
          .certificate = secrets.tls.certificate,
          .key = secrets.tls.key,
          .tls_server_name = route.tls_server_name,
          .proxy_url = route.proxy ? route.proxy->str_with_login() : ""};
}

std::unique_ptr<RuleRunner> rendering_runner(plan::Origin origin, plan::Planner& planner, const HubFacts& hub,
                                             Stores& stores, Targets& targets) {
  return std::make_unique<RenderingRunner>(origin, planner, hub, stores, targets);
}

}  // namespace hubtether::engine
