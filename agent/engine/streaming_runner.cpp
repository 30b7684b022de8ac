#include "hubtether/core/planted.h"
#include "hubtether/engine/rule_runner.h"

namespace hubtether::engine {
namespace {

using Cause = table::Orphan::Cause;
using SourceState = rules::SourceResult::State;

class StreamingRunner final : public RuleRunner, kube::Informer::Subscriber {
 public:
  StreamingRunner(table::Origin origin, plan::Planner& planner, Informers& informers, Signal& changed)
      : origin_(origin),
        rule_(planner.view().rules[origin.rule]),
        planner_(planner),
        changed_(changed),
        informer_(informers.get(rule_.each->sources, origin.hub), *this) {}

  void request_proof(Sequence token) override { informer_->request_proof(token); }

 private:
  // A list goes straight to the planner, which acts on none of it until it is whole.
  void list_started(const kube::Resource& /*resource*/) override {
    list_began_ = planner_.objects().next_sequence();
    errors_.clear();
  }

  void listed(Json object) override { take(std::move(object), false, Cause::missing); }

  void list_finished() override {
    if (!is_planted(Plant::relist)) planner_.objects().remove_unlisted(origin_, list_began_);
    planner_.caches().set_failures(origin_, {errors_});
  }

  void changed(Json object, bool deleted) override {
    take(std::move(object), deleted, informer_->state().whole() ? Cause::deleted : Cause::replayed);
    planner_.caches().set_failures(origin_, {errors_});
    changed_.notify();
  }

  void state_changed() override {
    planner_.caches().set_state(origin_, informer_->state());
    planner_.caches().set_proven(origin_, informer_->proven());
    changed_.notify();
  }

  // `cause` is what it means if the source is leaving: `missing` for a list.
  void take(Json object, bool deleted, Cause cause) {
    const std::string name = rules::key_of(rule_.each->sources.side, object).str();
    rules::SourceResult result = rule_.each->render(std::move(object));
    const bool leaving = deleted || result.state == SourceState::terminating;
    errors_.erase(name);
    if (!leaving && !result.error.empty()) errors_[name] = result.error;
    for (rules::Desired& desired : result.objects) {
      table::ObjectTable& objects = planner_.objects();
      if (leaving) {
        objects.remove_desired(origin_, desired.key, desired.source,
                               result.disowns || desired.keep ? Cause::disowned : cause);
      } else {
        objects.set_desired(origin_.hub, {std::move(desired), origin_.rule, rule_, objects.owner()},
                            std::hash<std::string>()(result.uid), cause != Cause::missing);
      }
    }
  }

  table::Origin origin_;
  const rules::Rule& rule_;
  plan::Planner& planner_;
  Signal& changed_;
  Sequence list_began_ = 0;
  std::map<std::string, std::string> errors_;  // by source
  kube::Subscription informer_;
};

}  // namespace

std::unique_ptr<RuleRunner> streaming_runner(table::Origin origin, plan::Planner& planner, Informers& informers,
                                             Signal& changed) {
  return std::make_unique<StreamingRunner>(origin, planner, informers, changed);
}

}  // namespace hubtether::engine
