// The feed of a rule that renders as a whole. It watches whatever the last rendering read.
#include <algorithm>

#include "feed.h"
#include "hubtether/rules/objects.h"
#include "hubtether/engine/engine.h"

namespace hubtether::engine {
using namespace plan;

// A collection, kept as text and shared by the feeds that read it.
class WatchedCollection final : kube::WatchHandler {
 public:
  WatchedCollection(Surroundings& around, rules::WatchSpec source, std::size_t hub)
      : around_(around), source_(std::move(source)), scope_(around.scope) {
    around.watch(source_, hub, *this, scope_);
  }

  std::uint64_t version() const { return version_; }
  std::uint64_t gaps() const { return gaps_; }  // changes may have gone unseen this many times

  // A hub in trouble fails some lists and not others. A rendering from the rest could undo what they had settled.
  const std::string* outage() const { return in_outage_ ? &freshness_.error : nullptr; }

  // A deleted object stays in the snapshots until this is called, so that its last state is rendered.
  bool bury_deleted() {
    for (const Name& name : deleted_) objects_.erase(name);
    if (deleted_.empty()) return false;
    deleted_.clear();
    ++version_;
    return true;
  }

  rules::Collection snapshot() const {
    using State = rules::Collection::State;
    if (freshness_.loading()) return {};
    if (!freshness_.current()) return {freshness_.not_served ? State::not_served : State::failed, freshness_.error};
    rules::Collection collection{State::ready};
    for (const auto& [name, object] : objects_) collection.objects.push_back(reparse(object));
    return collection;
  }

 private:
  using Name = std::pair<std::string, std::string>;
  static Name name_of(const Json& object) { return {namespace_of(object), hubtether::name_of(object)}; }

  std::string kept_of(Json object) const {
    object["metadata"].erase("managedFields");
    if (source_.fields.empty()) return dump(object);
    Json kept;
    const auto keep = [&](const std::string& field) {
      const Json::json_pointer pointer(field);
      if (object.contains(pointer)) kept[pointer] = object[pointer];
    };
    for (const char* field : {"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"}) keep(field);
    for (const std::string& field : source_.fields) keep(field);
    return dump(kept);
  }

  void list_started(const kube::Resource& /*resource*/) override {
    std::erase_if(objects_, [&](const auto& object) { return !deleted_.contains(object.first); });
  }

  void listed(Json object) override {
    const Name name = name_of(object);
    deleted_.erase(name);
    objects_[name] = kept_of(std::move(object));
  }

  void list_finished(const std::string&) override {
    if (!freshness_.loading()) ++gaps_;
    freshness_ = {Freshness::State::current};
    in_outage_ = false;
    moved();
  }

  void changed(Json object, bool deleted) override {
    const Name name = name_of(object);
    std::string kept = kept_of(std::move(object));
    if (deleted_.erase(name) == 0 && !deleted && kept == objects_[name]) return;
    objects_[name] = std::move(kept);
    if (deleted && source_.side == Side::hub) deleted_.insert(name);
    if (deleted && source_.side == Side::worker) objects_.erase(name);
    moved();
  }

  void interrupted(const Error& why) override {
    const Freshness next = freshness_after(why, freshness_);
    if (next == freshness_) return;
    freshness_ = next;
    in_outage_ = source_.side == Side::hub && !next.loading() && !next.not_served && why.status != 403;
    ++gaps_;
    moved();
  }

  void moved() {
    ++version_;
    around_.work.notify();
  }

  Surroundings& around_;
  const rules::WatchSpec source_;
  Scope scope_;
  Freshness freshness_;
  bool in_outage_ = false;
  std::map<Name, std::string> objects_;
  std::set<Name> deleted_;
  std::uint64_t version_ = 0, gaps_ = 0;
};

namespace {

constexpr Duration outcome_spacing = 100ms;  // outcomes change with every write, and a report need not

// A rendering holds the event loop. Busy inputs would start one on every turn, and polls would time out.
constexpr int rest_per_rendering = 4;

bool has_failed(const rules::Rendering& rendering, const std::string& source) {
  return std::ranges::any_of(rendering.failures, [&](const auto& failure) {
    const std::string_view name = failure.first;
    return name == source || (name.ends_with('*') && source.starts_with(name.substr(0, name.size() - 1)));
  });
}

class RenderedFeed final : public Feed, rules::Inputs {
 public:
  RenderedFeed(Surroundings& around, FeedId id) : around_(around), id_(id), rule_(around.rules[id.rule]) {}

  bool settled() const override { return settled_; }

  std::optional<MonoTime> refresh(MonoTime now) override {
    // A switch, and news of which kinds are namespaced, must be rendered before the next write.
    const bool urgent = hub_version_ != hub().version || (followed() && targets_version_ != around_.targets_version);
    if (!urgent && now < rested_at_) return rested_at_;
    const bool outcomes_due = now >= outcomes_at_;
    if (urgent || inputs_changed(now) || (outcomes_due && outcomes_changed())) {
      const MonoTime began = runtime::now();
      render(now);
      if (bury_deleted()) render(now);
      rested_at_ = runtime::now() + (runtime::now() - began) * rest_per_rendering;
    } else if (outcomes_due) {
      if (!asked_.empty()) outcomes_at_ = now + outcome_spacing;
      return again_at_;
    }
    // The outcomes have not been looked at since this event.
    return asked_.empty() ? again_at_ : std::min(again_at_.value_or(MonoTime::max()), outcomes_at_);
  }

 private:
  struct Reading {
    std::shared_ptr<WatchedCollection> collection;
    std::uint64_t version = 0, gaps = 0;
  };

  HubView& hub() const { return around_.hubs[id_.hub]; }
  bool followed() const { return around_.planner.followed() == id_.hub; }

  rules::HubAccess current_access() const { return access_of(hub().client->credentials()); }

  bool inputs_changed(MonoTime now) const {
    return (again_at_ && now >= *again_at_) || (access_ && *access_ != current_access()) ||
           std::ranges::any_of(
               readings_, [](const auto& each) { return each.second.version != each.second.collection->version(); });
  }

  bool outcomes_changed() const {
    return std::ranges::any_of(asked_, [&](const auto& asked) {
      const rules::Outcome outcome = around_.planner.outcome(asked.first);
      return outcome.state != asked.second.state || outcome.message != asked.second.message;
    });
  }

  void render(MonoTime now) {
    hub_version_ = hub().version;
    targets_version_ = around_.targets_version;
    outcomes_at_ = now + outcome_spacing;
    gap_ |= hub_gaps_ != hub().gaps;
    hub_gaps_ = hub().gaps;
    for (auto& [source, reading] : readings_) {
      gap_ |= reading.gaps != reading.collection->gaps();
      reading.gaps = reading.collection->gaps();
      reading.version = reading.collection->version();
    }
    asked_.clear();
    access_.reset();
    again_at_.reset();

    Freshness freshness;
    rules::Rendering rendering;
    try {
      if (!hub().record.is_null()) {
        rendering = rule_.render(*this);
        freshness = freshness_of_inputs();
      }
    } catch (const Json::exception& error) {
      freshness = {Freshness::State::failed, unexpected_shape(error).message};
    }
    published_ = freshness.current();
    if (published_) publish(rendering, now);
    settled_ = !freshness.loading();
    around_.planner.set_feed(id_, std::move(freshness), published_ ? setbacks_of(rendering) : Setbacks{}, now);
    snapshots_.clear();
  }

  Freshness freshness_of_inputs() const {
    bool loading = false;
    for (const auto& [source, snapshot] : snapshots_) {
      if (const std::string* error = readings_.at(source).collection->outage())
        return {Freshness::State::failed, *error};
      loading |= snapshot.state == rules::Collection::State::loading;
    }
    return {loading ? Freshness::State::loading : Freshness::State::current};
  }

  Setbacks setbacks_of(const rules::Rendering& rendering) const {
    const bool blind = std::ranges::any_of(snapshots_, [](const auto& read) {
      return read.first.name.empty() && read.second.state == rules::Collection::State::failed;
    });
    return {rendering.failures, rendering.spared, rendering.failures.size() > rendering.harmless.size(), blind};
  }

  bool bury_deleted() {
    if (!published_ && !hub().record.is_null()) return false;
    bool any = false;
    for (auto& [source, reading] : readings_) any |= reading.collection->bury_deleted();
    return any;
  }

  void publish(rules::Rendering& rendering, MonoTime now) {
    std::erase_if(readings_, [&](const auto& reading) { return !snapshots_.contains(reading.first); });
    if (rendering.again_after) again_at_ = now + *rendering.again_after;
    const Sequence began = around_.gate.next_sequence();
    for (rules::Desired& desired : rendering.objects) {
      if (followed() && rule_.any_kind && rules::is_owned(desired.mode)) around_.needs_target(desired);
      around_.planner.offer(id_, std::move(desired), now);
    }
    // What a failed source wanted last stays as it is: not pruned, not written, and not left to a rival source.
    std::vector<rules::Desired> resting;
    // What leaves was seen to go only if every input has been watched without a break since the last rendering.
    const auto departure = [&](const DesiredObject& wanted) -> std::optional<Departure> {
      const bool releasing = rendering.releasing.contains(wanted.source);
      if (rules::is_owned(wanted.mode) && has_failed(rendering, wanted.source)) {
        resting.push_back(static_cast<const rules::Desired&>(wanted));
        resting.back().mode = releasing || wanted.mode == Mode::frozen ? Mode::frozen : Mode::paused;
        return std::nullopt;
      }
      if (releasing) return Departure::released;
      return gap_ ? Departure::missing : Departure::deleted;
    };
    around_.planner.withdraw_stale(id_, began, departure, now);
    for (rules::Desired& desired : resting) around_.planner.offer(id_, std::move(desired), now);
    for (const Key& key : rendering.retired) around_.planner.withdraw(id_, key, "", Departure::deleted, now);
    gap_ = false;
  }

  const rules::Collection& read(const rules::WatchSpec& source) override {
    if (const auto known = snapshots_.find(source); known != snapshots_.end()) return known->second;
    Reading& reading = readings_[source];
    if (!reading.collection) {
      std::erase_if(around_.collections, [](const auto& each) { return each.second.expired(); });
      auto& shared = around_.collections[{&around_.client(source.side, id_.hub), source}];
      reading.collection = shared.lock();
      if (!reading.collection)
        shared = reading.collection = std::make_shared<WatchedCollection>(around_, source, id_.hub);
      reading.version = reading.collection->version();
      reading.gaps = reading.collection->gaps();
    }
    return snapshots_[source] = reading.collection->snapshot();
  }

  const Json& record() override { return hub().record; }

  std::optional<bool> namespaced(const std::string& group, const std::string& kind) override {
    const auto found = around_.namespaced.find({group, kind});
    return found == around_.namespaced.end() ? std::nullopt : std::optional(found->second);
  }

  rules::Outcome outcome(const rules::Desired& entry) override {
    if (!followed()) return {};
    DesiredObject wanted(entry, id_.rule, rule_.name);
    wanted.body = std::string();
    const rules::Outcome outcome = around_.planner.outcome(wanted);
    asked_.emplace_back(std::move(wanted), outcome);
    return outcome;
  }

  const rules::HubAccess& access() override { return access_ ? *access_ : access_.emplace(current_access()); }
  std::optional<Tenure> tenure() override { return hub().tenure; }
  WallTime now() override { return runtime::wall_time(); }

  Surroundings& around_;
  FeedId id_;
  const rules::Rule& rule_;

  // What the last rendering read.
  std::map<rules::WatchSpec, Reading> readings_;
  std::vector<std::pair<DesiredObject, rules::Outcome>> asked_;
  std::optional<rules::HubAccess> access_;
  std::uint64_t hub_version_ = 0, hub_gaps_ = 0, targets_version_ = 0;
  std::optional<MonoTime> again_at_;
  MonoTime outcomes_at_, rested_at_;

  std::map<rules::WatchSpec, rules::Collection> snapshots_;  // only during a rendering
  bool gap_ = true;
  bool settled_ = false, published_ = false;
};

}  // namespace

std::unique_ptr<Feed> rendered_feed(Surroundings& surroundings, FeedId id) {
  return std::make_unique<RenderedFeed>(surroundings, id);
}

}  // namespace hubtether::engine
