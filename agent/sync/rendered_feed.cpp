// The feed of a rule that renders as a whole. It watches whatever the last rendering read.
#include <algorithm>

#include "feed.h"
#include "hubtether/rules/objects.h"
#include "hubtether/sync/engine.h"

namespace hubtether::sync {

// A collection, kept as text and shared by the feeds that read it.
class WatchedCollection final : kube::WatchHandler {
 public:
  WatchedCollection(Surroundings& around, rules::Source source, std::size_t hub)
      : around_(around), source_(std::move(source)), scope_(around.scope) {
    around.watch(source_, hub, *this, scope_);
  }

  std::uint64_t version() const { return version_; }
  std::uint64_t gaps() const { return gaps_; }  // changes may have gone unseen this many times

  rules::Collection snapshot() const {
    using State = rules::Collection::State;
    if (freshness_.loading()) return {};
    if (!freshness_.current()) return {served_ ? State::failed : State::not_served, freshness_.error};
    rules::Collection collection{State::ready};
    for (const auto& [name, object] : objects_) collection.objects.push_back(Json::parse(object));
    return collection;
  }

 private:
  using Name = std::pair<std::string, std::string>;
  static Name name_of(const Json& object) { return {rules::namespace_of(object), rules::name_of(object)}; }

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

  void list_started(const kube::Resource& /*resource*/) override { objects_.clear(); }

  void listed(Json object) override {
    const Name name = name_of(object);
    objects_[name] = kept_of(std::move(object));
  }

  void list_finished() override {
    if (!freshness_.loading()) ++gaps_;
    freshness_ = {Freshness::State::current};
    moved();
  }

  void changed(Json object, bool deleted) override {
    const Name name = name_of(object);
    if (deleted) {
      objects_.erase(name);
    } else if (std::string kept = kept_of(std::move(object)); kept != objects_[name]) {
      objects_[name] = std::move(kept);
    } else {
      return;
    }
    moved();
  }

  void interrupted(const Error& why) override {
    const Freshness next = freshness_after(why, freshness_);
    if (next == freshness_) return;
    freshness_ = next;
    served_ = why.fault != Fault::not_served;
    ++gaps_;
    moved();
  }

  void moved() {
    ++version_;
    around_.work.notify();
  }

  Surroundings& around_;
  const rules::Source source_;
  net::Scope scope_;
  Freshness freshness_;
  bool served_ = true;
  std::map<Name, std::string> objects_;
  std::uint64_t version_ = 0, gaps_ = 0;
};

namespace {

constexpr Duration outcome_spacing = 100ms;  // outcomes change with every write, and a report need not

class RenderedFeed final : public Feed, rules::Inputs {
 public:
  RenderedFeed(Surroundings& around, FeedId id) : around_(around), id_(id), rule_(around.rules[id.rule]) {}

  bool settled() const override { return settled_; }

  std::optional<Moment> refresh(Moment now) override {
    const bool outcomes_due = now >= outcomes_at_;
    if (inputs_changed(now) || (outcomes_due && outcomes_changed())) {
      render(now);
    } else if (outcomes_due) {
      if (!asked_.empty()) outcomes_at_ = now + outcome_spacing;
      return again_at_;
    }
    // The outcomes have not been looked at since this event.
    return asked_.empty() ? again_at_ : std::min(again_at_.value_or(Moment::max()), outcomes_at_);
  }

 private:
  struct Reading {
    std::shared_ptr<WatchedCollection> collection;
    std::uint64_t version = 0, gaps = 0;
  };

  HubView& hub() const { return around_.hubs[id_.hub]; }
  bool followed() const { return around_.planner.followed() == id_.hub; }

  rules::HubAccess current_access() const { return access_of(hub().client->credentials()); }

  bool inputs_changed(Moment now) const {
    return hub_version_ != hub().version || (followed() && targets_version_ != around_.targets_version) ||
           (again_at_ && now >= *again_at_) || (access_ && *access_ != current_access()) ||
           std::ranges::any_of(
               readings_, [](const auto& each) { return each.second.version != each.second.collection->version(); });
  }

  bool outcomes_changed() const {
    return std::ranges::any_of(asked_, [&](const auto& asked) {
      const rules::Outcome outcome = around_.planner.outcome(asked.first);
      return outcome.state != asked.second.state || outcome.message != asked.second.message;
    });
  }

  void render(Moment now) {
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
      if (!hub().record.is_null()) rendering = rule_.render(*this);
      const auto loading = [](const auto& read) { return read.second.state == rules::Collection::State::loading; };
      if (!hub().record.is_null() && std::ranges::none_of(snapshots_, loading)) freshness = {Freshness::State::current};
    } catch (const Json::exception& error) {
      // Only the number: the text may quote a Secret.
      freshness = {Freshness::State::failed,
                   "a source has an unexpected shape (JSON error " + std::to_string(error.id) + ")"};
    }
    if (freshness.current()) {
      publish(rendering, now);
    } else {
      rendering.failures.clear();  // a rule takes a list that is still loading for one that failed
    }
    snapshots_.clear();
    settled_ = !freshness.loading();
    around_.planner.set_feed(id_, std::move(freshness), std::move(rendering.failures), now);
  }

  void publish(rules::Rendering& rendering, Moment now) {
    std::erase_if(readings_, [&](const auto& reading) { return !snapshots_.contains(reading.first); });
    if (rendering.again_after) again_at_ = now + *rendering.again_after;
    const Tick began = around_.gate.tick();
    for (rules::Desired& desired : rendering.objects) {
      if (followed() && rule_.any_kind && rules::is_owned(desired.mode)) around_.needs_target(desired);
      around_.planner.offer(id_, std::move(desired), now);
    }
    // What leaves was seen to go only if every input has been watched without a break since the last rendering.
    const auto departure = [&](const Wanted& wanted) {
      if (rendering.releasing.contains(wanted.source)) return Departure::released;
      return gap_ ? Departure::missing : Departure::deleted;
    };
    around_.planner.withdraw_stale(id_, began, departure, now);
    for (const Key& key : rendering.retired) around_.planner.withdraw(id_, key, "", Departure::deleted, now);
    gap_ = false;
  }

  const rules::Collection& read(const rules::Source& source) override {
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
    Wanted wanted(entry, id_.rule, rule_.name);
    wanted.body = std::string();
    const rules::Outcome outcome = around_.planner.outcome(wanted);
    asked_.emplace_back(std::move(wanted), outcome);
    return outcome;
  }

  const rules::HubAccess& access() override { return access_ ? *access_ : access_.emplace(current_access()); }
  std::optional<Tenure> tenure() override { return hub().tenure; }
  Instant now() override { return Instant::now(); }

  Surroundings& around_;
  FeedId id_;
  const rules::Rule& rule_;

  // What the last rendering read.
  std::map<rules::Source, Reading> readings_;
  std::vector<std::pair<Wanted, rules::Outcome>> asked_;
  std::optional<rules::HubAccess> access_;
  std::uint64_t hub_version_ = 0, hub_gaps_ = 0, targets_version_ = 0;
  std::optional<Moment> again_at_;
  Moment outcomes_at_;

  std::map<rules::Source, rules::Collection> snapshots_;  // only during a rendering
  bool gap_ = true;
  bool settled_ = false;
};

}  // namespace

std::unique_ptr<Feed> rendered_feed(Surroundings& surroundings, FeedId id) {
  return std::make_unique<RenderedFeed>(surroundings, id);
}

}  // namespace hubtether::sync
