#include "feed.h"

#include "hubtether/rules/objects.h"

namespace hubtether::engine {
using namespace plan;
namespace {

class PerObjectFeed final : public Feed, kube::WatchHandler {
 public:
  PerObjectFeed(Surroundings& around, FeedId id)
      : around_(around), id_(id), rule_(*around.rules[id.rule].each), scope_(around.scope) {
    around_.watch(rule_.source, id.hub, *this, scope_);
  }

  bool settled() const override { return !freshness_.loading(); }

 private:
  // The entries of a list go straight to the planner, which acts on none of them until the list is whole.
  void list_started(const kube::Resource& /*resource*/) override { list_began_ = around_.gate.next_sequence(); }
  void listed(Json object) override { take(std::move(object), false, Departure::missing); }

  void list_finished(const std::string&) override {
    around_.planner.withdraw_stale(id_, list_began_, [](const DesiredObject&) { return Departure::missing; }, runtime::now());
    set({Freshness::State::current});
  }

  void changed(Json object, bool deleted) override {
    take(std::move(object), deleted, Departure::deleted);
    around_.work.notify();
  }

  void interrupted(const Error& why) override { set(freshness_after(why, freshness_)); }

  void take(Json object, bool deleted, Departure how) {
    const bool relocating = rules::is_relocating(object);
    const bool leaving = deleted || (is_terminating(object) && !relocating);
    auto desired = rule_.render(std::move(object));
    if (!desired) return;
    if (leaving) {
      around_.planner.withdraw(id_, desired->key, desired->source, relocating ? Departure::released : how,
                               runtime::now());
    } else {
      around_.planner.offer(id_, std::move(*desired), runtime::now());
    }
  }

  void set(Freshness freshness) {
    freshness_ = std::move(freshness);
    around_.planner.set_feed(id_, freshness_, {}, runtime::now());
    around_.work.notify();
  }

  Surroundings& around_;
  FeedId id_;
  const rules::Rule::PerObject& rule_;
  Scope scope_;
  Freshness freshness_;
  Sequence list_began_ = 0;
};

}  // namespace

void Surroundings::watch(const rules::WatchSpec& source, std::size_t hub, kube::WatchHandler& handler, Scope& owner) {
  owner.spawn(kube::watch(client(source.side, hub),
                          {source.api_version, source.kind, source.ns, source.label_selector, source.name}, handler,
                          source.side == Side::hub ? hub_retry : kube::local_retry, owner.token()));
}

Freshness freshness_after(const Error& interruption, const Freshness& before) {
  if (kube::is_routine(interruption) && before.current()) return {};
  return {Freshness::State::failed, interruption.message, interruption.fault == Fault::not_served};
}

std::unique_ptr<Feed> per_object_feed(Surroundings& surroundings, FeedId id) {
  return std::make_unique<PerObjectFeed>(surroundings, id);
}

}  // namespace hubtether::engine
