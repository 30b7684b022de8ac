// Renders a rule part by part, and only the parts that have gone stale.
//
// A round renders those that were stale when it began. It gives the event loop back every few milliseconds, and
// while a large source is rendered on a side thread.
#include <algorithm>
#include <deque>

#include "facts.h"
#include "group_rendering.h"
#include "hubtether/runtime/breather.h"
#include "report_schedule.h"
#include "take_snapshot.h"

namespace hubtether::engine {
namespace {

using Phase = CacheState::Phase;
using By = rules::Selection::By;
using Gaps = table::SourceTracker::Gaps;

constexpr Duration time_slice = 5ms;
// A source whose inputs change faster than it is rendered would never be done, so it is then rendered on the loop.
constexpr int max_tries_aside = 2;

struct SourcePart;

// The sources of one kind.
struct Family {
  rules::WatchSpec spec;
  rules::Inputs::Choose choose;
  rules::Inputs::RenderGroup render;
  std::map<std::string, SourcePart> parts;  // by group
};

struct Choice {
  std::vector<const PackedObject*> sources;
  std::size_t hash = 1;
  bool has_members = false;
};

struct SourcePart : Part {
  Family* family = nullptr;
  const std::string* key = nullptr;
  std::vector<const PackedObject*> chosen;  // only compared, and only until the part goes stale
  std::vector<const SourceCache*> named;    // the single objects on the hub that it has read
};

// A source that is being rendered.
struct Underway {
  SourcePart& part;
  Choice choice;
  GroupRendering rendering;
};

class RenderingRunner final : public RuleRunner, rules::Inputs {
 public:
  RenderingRunner(table::Origin origin, plan::Planner& planner, const HubFacts& hub, SourceCaches& source_caches,
                  Targets& targets, Signal& changed, RenderingCallbacks callbacks)
      : origin_(origin),
        rule_(planner.view().rules[origin.rule]),
        planner_(planner),
        hub_(hub),
        targets_(targets),
        callbacks_(std::move(callbacks)),
        tracker_(planner.objects(), origin, rule_),
        report_schedule_(planner, tracker_),
        facts_(hub, targets),
        collections_(source_caches, origin.hub,
                     {.stale = [this](Part& part) { mark_stale(part); },
                      .object_changed = [this](const auto& spec, const auto& key) { note_source(spec, key); },
                      .unsettled = [this] { unsettle(); },
                      .had_gap = [this](rules::Side side, Gap gap) { note_gap(side, gap); }},
                     changed) {}

  std::optional<MonoTime> refresh(MonoTime now, bool may_render) override {
    if (hub_.record.is_null()) {
      if (underway_) mark_stale(underway_->part);
      if (underway_ && !underway_->rendering.is_running()) finish_source();
      collections_.start_rendering();
      collections_.pass_milestones();
      tell_planner({}, false);
      return std::nullopt;
    }
    check_facts();
    const runtime::LongStep step;
    const bool is_current =
        may_render && !runtime::is_taking_breather() ? render_stale(runtime::now() + time_slice) : !has_work();
    const auto report_at = rule_.report && rounds_ended_ == rounds_begun_ ? refresh_report(now) : std::nullopt;
    tell_planner(state_for_planner(is_current), is_current);
    if (is_current || waits_for_thread()) return report_at;
    return now;
  }

  void followed() override {
    miss_everything();  // what is still to be rendered was not seen on the followed hub
    has_rendered_ = true;
    report_schedule_.restart();
  }

  void request_proof(Sequence token) override { collections_.request_proof(token); }

  std::vector<GroupId> groups() const override {
    std::vector<GroupId> all;
    for (const auto& [kind, family] : families_) {
      for (const auto& [key, part] : family.parts) {
        if (rule_.keeps_sources && tracker_.is_for_worker(part.id)) all.push_back({origin_.rule, kind, key});
      }
    }
    return all;
  }

  std::optional<Snapshot> snapshot(const GroupId& group) override {
    const auto found = find_rendered(group);
    if (!found) return std::nullopt;
    const auto [cache, part] = *found;
    return part == nullptr ? Snapshot()
                           : take_snapshot(*cache, group.key, {part->id, part->chosen, part->named}, tracker_);
  }

  std::optional<std::size_t> copy_hash(const GroupId& group) override {
    const auto found = find_rendered(group);
    if (!found || found->second == nullptr) return std::nullopt;
    std::size_t hash = found->first->copy_hash_of(group.key);
    for (const SourceCache* named : found->second->named)
      hash = 31 * hash + named->copy_hash_of(rules::cache_key(named->spec().ns, named->spec().name));
    return hash;
  }

 private:
  // The part is null if there is no such group.
  std::optional<std::pair<const SourceCache*, const SourcePart*>> find_rendered(const GroupId& group) const {
    const auto family = families_.find(group.kind);
    const SourceCache* cache = family != families_.end() ? collections_.find(family->second.spec) : nullptr;
    if (cache == nullptr || hub_.record.is_null() || !cache->select({By::nothing}).ready()) return std::nullopt;
    const auto found = family->second.parts.find(group.key);
    if (found == family->second.parts.end()) return std::pair(cache, nullptr);
    const SourcePart& part = found->second;
    if (part.is_stale || part.rendered_from == 0 || (underway_ && &underway_->part == &part)) return std::nullopt;
    return std::pair(cache, &part);
  }

  bool is_followed() const { return planner_.objects().followed() == origin_.hub; }

  void mark_stale(Part& part) {
    part.rendered_from = 0;
    look_at(part);
  }

  void look_at(Part& part) {
    if (part.is_stale) return;
    part.is_stale = true;
    if (&part != &report_) stale_.push_back(&part);
  }

  void unsettle() { settled_after_ = rounds_begun_ + 1; }

  void note_gap(rules::Side side, Gap gap) {
    Gap& known = gaps_.at(static_cast<std::size_t>(side));
    known = std::max(known, gap);
    gaps_until_ = rounds_begun_ + 1;
  }

  void miss_everything() {
    for (const rules::Side side : {rules::Side::worker, rules::Side::hub}) note_gap(side, Gap::missed);
    tracker_.forget_deletions();
  }

  void note_source(const rules::WatchSpec& spec, const std::string& key) {
    const auto family = families_.find(spec.kind);
    if (family == families_.end() || family->second.spec != spec) return;
    auto& [stored_key, part] = *family->second.parts.try_emplace(key).first;
    if (part.id == 0) part = {{++last_id_}, &family->second, &stored_key};
    look_at(part);
  }

  void check_facts() {
    if (records_ != hub_.records) {
      records_ = hub_.records;
      miss_everything();
      for (Part* part : {&root_, &report_}) mark_stale(*part);
      if (underway_) mark_stale(underway_->part);
      unsettle();
    }
    facts_.check([this](Part& part) {
      mark_stale(part);
      if (&part != &report_) unsettle();
    });
  }

  bool has_work() {
    return !stale_.empty() || rounds_ended_ < std::max({rounds_begun_, settled_after_, gaps_until_}) ||
           (collections_.state().whole() && collections_.shows_milestones());
  }

  bool waits_for_thread() const {
    return underway_ ? underway_->rendering.is_running() : wants_thread_ && runtime::SideThread::exists();
  }

  // False if work is left. It also stops after a round that took several turns, so that the report gets its own.
  bool render_stale(MonoTime deadline) {
    for (bool was_interrupted = false; has_work();) {
      if (was_interrupted) return false;
      was_interrupted = rounds_ended_ < rounds_begun_;
      if (!was_interrupted) {
        ++rounds_begun_;
        round_.swap(stale_);
        collections_.start_rendering();
      }
      while (!round_.empty() || underway_) {
        if (runtime::now() >= deadline || waits_for_thread()) return false;
        if (underway_) {
          finish_source();
          return false;  // the followed hub may be waiting for the thread
        }
        Part& part = *round_.front();
        round_.pop_front();
        &part == &root_ ? render_root() : render_source(static_cast<SourcePart&>(part));
      }
      end_round();
    }
    return true;
  }

  bool is_settled() { return collections_.state().whole() && rounds_ended_ >= settled_after_; }

  void end_round() {
    ++rounds_ended_;
    has_rendered_ = true;
    tracker_.withdraw();
    collections_.close_unread();
    if (!is_settled()) return;  // a part may have been set aside at a milestone
    // A milestone may be from before the gap, so that ends only with a round that had none.
    if (gaps_ != Gaps{} && collections_.shows_milestones()) gaps_until_ = rounds_begun_ + 1;
    if (rounds_ended_ >= gaps_until_) gaps_ = {};
    collections_.pass_milestones();
  }

  void begin_part(Part& part) {
    part.is_stale = false;
    part.forget_reads();
    current_ = &part;
    is_set_aside_ = false;
  }

  // False if the part is set aside, or cannot be read.
  bool end_part(Part& part, const std::string& name, Result<table::HashedSources> rendered) {
    answers_.clear();
    part.reads.shrink_to_fit();
    if (is_set_aside_) return false;
    if (!rendered) {
      rules::SourceResult unreadable{.opaque = true};
      unreadable.fail(rendered.error().message);
      tracker_.pause(part.id, {{name, std::move(unreadable)}}, gaps_);
      return false;
    }
    tracker_.update(part.id, std::move(*rendered), gaps_);
    return true;
  }

  Result<rules::Rendering> run(const std::function<rules::Rendering(Inputs&)>& render) {
    callbacks_.rendered();
    try {
      return render(*this);
    } catch (const Json::exception& error) {
      return fail(unexpected_shape(error));
    }
  }

  bool end_rule_part(Part& part, Result<rules::Rendering> rendering) {
    const auto hash = [this](rules::Rendering done) { return tracker_.hasher().hash(std::move(done.sources)); };
    return end_part(part, rule_.name, std::move(rendering).map(hash));
  }

  void render_root() {
    begin_part(root_);
    end_rule_part(root_, run(rule_.render));
    is_root_set_aside_ = is_set_aside_;
  }

  Choice choose(const SourcePart& part, const SourceCache& cache) {
    const std::vector<rules::Summary> group = cache.members_of(*part.key);
    const auto all = std::views::transform(group, &rules::Summary::name);
    const Choose& chooser = part.family->choose;
    Choice choice{.has_members = !group.empty()};
    for (const std::string& name : chooser ? chooser(*this, group) : std::vector(all.begin(), all.end())) {
      choice.sources.push_back(&cache.packed(part.key->substr(0, part.key->find('/') + 1) + name));
      choice.hash = 31 * choice.hash + choice.sources.back()->hash();
    }
    return choice;
  }

  // Whether only sources that were passed over have changed. The part keeps all that it has read.
  bool is_as_rendered(SourcePart& part) {
    if (part.rendered_from == 0 || !part.family->choose) return false;
    current_ = &part;
    const SourceCache* cache = collections_.read(part, part.family->spec, {By::nothing}, false);
    if (cache == nullptr || !cache->select({By::nothing}).ready()) return false;
    const Choice choice = choose(part, *cache);
    part.chosen = choice.sources;
    return choice.has_members && choice.hash == part.rendered_from;
  }

  void tell_archive(const Family& family, const std::string& key, bool was_for_worker) const {
    if (rule_.keeps_sources) callbacks_.group_changed({origin_.rule, family.spec.kind, key}, was_for_worker);
  }

  void render_source(SourcePart& part) {
    part.is_stale = wants_thread_ = false;
    if (is_root_set_aside_) return;  // it makes every source stale when it is rendered
    if (is_as_rendered(part)) return tell_archive(*part.family, *part.key, tracker_.is_for_worker(part.id));
    part.named.clear();
    part.rendered_from = 0;
    begin_part(part);
    const SourceCache* cache = collections_.read(part, part.family->spec, {By::nothing}, false);
    if (cache == nullptr) return;
    part.forget_reads();  // the rule's own part stands for its sources there
    if (!cache->select({By::nothing}).ready()) return tracker_.pause(part.id, {}, gaps_);

    Choice choice = choose(part, *cache);
    std::vector<PackedObject> sources;
    sources.reserve(choice.sources.size());
    for (const PackedObject* source : choice.sources) sources.push_back(*source);
    underway_.reset(new Underway{// NOLINT(modernize-make-unique): an aggregate
                                 part,
                                 std::move(choice),
                                 {std::move(sources), part.family->render, tracker_.hasher()}});
    GroupRendering& rendering = underway_->rendering;
    wants_thread_ =
        runtime::current().has_threads() && tries_aside_ < max_tries_aside && rendering.may_take_long(rule_);
    if (wants_thread_ && runtime::SideThread::exists()) return render_again_next();
    if (!underway_->choice.sources.empty()) callbacks_.rendered();
    part.rendered_from = underway_->choice.hash;
    if (wants_thread_) return rendering.start(*this, callbacks_.thread_moved);
    rendering.run(*this);
    finish_source();
  }

  // In this round, as the source may be at a milestone.
  void render_again_next() {
    SourcePart& part = std::exchange(underway_, nullptr)->part;
    answers_.clear();
    std::erase(stale_, &part);
    part.is_stale = true;
    round_.push_front(&part);
  }

  void finish_source() {
    SourcePart& part = underway_->part;
    const bool was_aside = std::exchange(wants_thread_, false);
    if (was_aside) callbacks_.thread_moved();
    if (was_aside && part.rendered_from == 0) {  // what it read has changed since
      ++tries_aside_;
      return render_again_next();
    }
    tries_aside_ = 0;
    const std::unique_ptr<Underway> done = std::move(underway_);
    Family& family = *part.family;
    const std::string key = *part.key;
    const bool was_for_worker = tracker_.is_for_worker(part.id);
    part.rendered_from = 0;
    if (!end_part(part, family.spec.kind + "/" + key.substr(key.find('/') + 1), done->rendering.take())) return;
    part.rendered_from = done->choice.hash;
    part.chosen = std::move(done->choice.sources);
    if (!done->choice.has_members) family.parts.erase(key);
    tell_archive(family, key, was_for_worker);
  }

  // Returns when to call it again.
  std::optional<MonoTime> refresh_report(MonoTime now) {
    // A standby has nothing to report, and must not keep what it had.
    if (!is_followed() && report_.is_stale) render_report(now);
    if (!is_followed() || !is_settled()) return std::nullopt;
    if (report_schedule_.is_due(now, report_.is_stale)) render_report(now);
    return report_schedule_.next_look();
  }

  void render_report(MonoTime now) {
    report_schedule_.rendering();
    begin_part(report_);
    auto rendering = run(rule_.report);
    report_schedule_.rendered(rendering && !is_set_aside_ ? &*rendering : nullptr, now);
    if (!end_rule_part(report_, std::move(rendering))) return;
    tracker_.withdraw();
    collections_.close_unread();
  }

  // While parts are stale, a source may have returned unseen, so nothing is pruned.
  CacheState state_for_planner(bool is_current) {
    CacheState state = collections_.state();
    if (state.whole() && rounds_ended_ < settled_after_) state.phase = Phase::loading;
    if (state.watching() && !is_current) state.phase = Phase::listed;
    return state;
  }

  void tell_planner(const CacheState& state, bool is_current) {
    table::Caches& caches = planner_.caches();
    caches.set_state(origin_, state);
    if (auto releases = tracker_.take_new_releases()) caches.set_releases(origin_, std::move(*releases));
    const bool was_whole = std::exchange(is_whole_, state.whole());
    if (!is_whole_) return caches.set_failures(origin_, {});
    const bool is_blind = collections_.is_blind();
    if (!was_whole || tracker_.has_new_failures() ||
        is_blind != caches.of_hub(origin_.hub)[origin_.rule].failures.blind) {
      table::SourceFailures failures = tracker_.failures();
      failures.blind = is_blind;
      caches.set_failures(origin_, std::move(failures));
    }
    // The record is an input too: its labels choose the SelectorSyncSets.
    if (is_current && planner_.proof_wanted(origin_.rule) > 0)
      caches.set_proven(origin_, std::min(hub_.read_at, collections_.proven()));
    if (!is_followed()) return;
    if (rule_.any_kind && has_rendered_) targets_.set_desired_kinds(origin_.rule, tracker_.owned_kinds());
    has_rendered_ = false;
    const std::tuple may_have_forgotten(hub_.revision, targets_.lists(), planner_.objects().believes_deletions());
    if (confirmed_at_ != may_have_forgotten) tracker_.confirm_deletions();
    confirmed_at_ = may_have_forgotten;
  }

  // rules::Inputs

  const rules::Collection& select(const rules::WatchSpec& spec, const rules::Selection& selection) override {
    const SourceCache* cache = collections_.read(*current_, spec, selection, current_ == &report_);
    is_set_aside_ |= cache == nullptr;
    if (cache == nullptr) return answers_.emplace_back();
    auto* source = current_ != &root_ && current_ != &report_ ? static_cast<SourcePart*>(current_) : nullptr;
    if (source != nullptr && spec.side == rules::Side::hub && !spec.name.empty()) source->named.push_back(cache);
    const bool is_its_own = source != nullptr && source->family->spec == spec;
    return answers_.emplace_back(cache->select(selection, is_its_own ? *source->key : std::string_view()));
  }

  void for_each_group(const rules::WatchSpec& sources, Choose chooser, RenderGroup render) override {
    Family& family = families_[sources.kind];
    family.spec = sources;
    family.choose = std::move(chooser);
    family.render = std::move(render);
    for (auto& [key, part] : family.parts) mark_stale(part);
    const SourceCache* cache = collections_.read(root_, sources, {By::nothing}, false);
    is_set_aside_ |= cache == nullptr;
    for (const std::string& key : cache != nullptr ? cache->groups() : std::set<std::string>())
      note_source(sources, key);
    unsettle();
  }

  std::vector<rules::SourceStatus> statuses() override { return report_schedule_.statuses(); }
  Json record(const std::vector<std::string>& fields) override { return facts_.record(*current_, fields); }
  bool namespaced(const std::string& group, const std::string& kind, bool guess) override {
    return facts_.namespaced(*current_, group, kind, guess);
  }
  const rules::HubAccess& access() override { return facts_.access(*current_); }
  std::optional<Term> term() override { return facts_.term(*current_); }
  bool owns(const Json& object) override { return planner_.objects().owner().owns(rules::Side::worker, object); }
  WallTime now() override { return runtime::wall_time(); }

  const table::Origin origin_;
  const rules::Rule& rule_;
  plan::Planner& planner_;
  const HubFacts& hub_;
  Targets& targets_;
  const RenderingCallbacks callbacks_;
  table::SourceTracker tracker_;
  ReportSchedule report_schedule_;
  Facts facts_;
  Dependencies collections_;

  table::SourceTracker::PartId last_id_ = 0;
  Part root_{++last_id_}, report_{++last_id_};
  std::map<std::string, Family> families_;  // by kind
  std::deque<Part*> round_, stale_;         // in this round, and for the next
  std::uint64_t rounds_begun_ = 0, rounds_ended_ = 0;
  std::uint64_t settled_after_ = 1, gaps_until_ = 1;  // rounds
  Gaps gaps_{};
  std::optional<std::uint64_t> records_;
  bool is_root_set_aside_ = false;
  bool is_whole_ = false;      // as the planner was last told
  bool has_rendered_ = false;  // since the targets were told of the kinds
  std::tuple<std::uint64_t, std::uint64_t, bool> confirmed_at_;

  // While a part is rendered.
  Part* current_ = nullptr;
  bool is_set_aside_ = false;
  std::deque<rules::Collection> answers_;
  bool wants_thread_ = false;
  int tries_aside_ = 0;
  std::unique_ptr<Underway> underway_;  // last, as its thread asks for all the rest
};

}  // namespace

std::unique_ptr<RuleRunner> rendering_runner(table::Origin origin, plan::Planner& planner, const HubFacts& hub,
                                             SourceCaches& source_caches, Targets& targets, Signal& changed,
                                             RenderingCallbacks callbacks) {
  return std::make_unique<RenderingRunner>(origin, planner, hub, source_caches, targets, changed, std::move(callbacks));
}

}  // namespace hubtether::engine
