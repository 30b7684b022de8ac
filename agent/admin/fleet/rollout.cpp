// Carries out a rollout's stages: each is a write to every hub, and a wait for the workers' reports.
//
// Reports are read from every hub that answers. So if the Active dies, the rollout goes on once the workers follow
// another.
#include "hubtether/admin/rollout.h"

#include <fmt/core.h>

#include "hubtether/kube/watcher.h"

namespace hubtether::admin {
namespace {

using End = RolloutOutcome::End;
using fleet::Recipient, fleet::StageStanding;

constexpr int max_collisions = 8;             // with other operators
constexpr Duration second_look_spacing = 5s;  // at the hubs, while a stage waits
constexpr Duration judging_spacing = 50ms;    // each passes over all workers
constexpr std::size_t max_explained = 10;

class Rollout final : kube::WatchHandler {
 public:
  Rollout(AppStore& store, const Shipment& shipment, fleet::RolloutPlan& plan, Pace pace)
      : store_(store),
        session_(store.session),
        shipment_(shipment),
        plan_(plan),
        pace_(pace),
        watches_(session_.scope) {}

  Task<RolloutOutcome> run() {
    const std::size_t writes_before = store_.writes();
    outcome_.end = End::passed;
    for (stage_ = plan_.first_stage; stage_ < plan_.stages.size() && outcome_.end == End::passed; ++stage_) {
      watch_reports();
      began_ = runtime::now();
      outcome_.end = End::stopped;
      if (co_await store_stage()) outcome_.end = co_await wait_for_stage();
    }
    session_.tell(Notice::progress, "");
    co_await watches_.close();
    if (outcome_.end == End::passed) co_await finish();
    const std::string again =
        shipment_.rollback_to ? "`hubtether fleet rollback " + store_.app + "`" : "the same command";
    for (std::size_t hub = 0; hub < session_.hubs.size() && outcome_.end == End::passed; ++hub) {
      if (!in_step_.contains(hub))
        session_.warn(fmt::format("{} has missed this; when it is back, run {} to give it that",
                                  session_.hubs[hub].name(), again));
    }
    outcome_.has_written = store_.writes() > writes_before;
    co_return outcome_;
  }

 private:
  const fleet::Stage& stage() const { return plan_.stages[stage_]; }
  bool is_removal() const { return shipment_.package.removal() != fleet::Removal::none; }

  void tell(Notice notice, const std::string& what) const {
    const std::string stage_name = fmt::format("stage {}/{} ({}): ", stage_ + 1, plan_.stages.size(), stage().name);
    session_.tell(notice, (plan_.stages.size() > 1 ? stage_name : "") + what);
  }

  void watch_reports() {
    for (const std::size_t hub : store_.standbys_first()) {
      if (watched_.insert(hub).second)
        watches_.spawn(kube::watch(session_.hubs[hub].client(), session_.reports(), *this, 500ms, watches_.token()));
    }
  }

  void listed(Json lease) override {
    const std::string worker = session_.roster.take_lease(lease, session_.now());
    if (gate_ && !worker.empty()) gate_->observe(worker, session_.roster.member(worker), runtime::now());
    reported_.notify();
  }

  void changed(Json lease, bool deleted) override {
    if (!deleted) listed(std::move(lease));
  }

  // People set keep, ignore and recreate on a bundle by hand, and a new revision must not drop them.
  NewRevision revision() const {
    const auto stored = store_.history().revisions();
    const bool inherits = !stored.empty() && !is_removal();
    return {plan_.revision, &shipment_.package, plan_.audience.selector, shipment_.rollback_to,
            inherits ? stored.begin()->second->settings : Labels()};
  }

  // A hub's outage is an error only while it would miss a revision that no hub has yet.
  Task<Result<>> store_on_hubs() {
    const auto copies = copies_at(plan_, stage_, store_.history(), store_.rule, store_.recipients);
    in_step_.clear();
    for (const std::size_t hub : store_.standbys_first()) {
      Result<> stored = co_await store_.store(hub, revision(), copies);
      if (stored && plan_.is_new && !store_.rule.is_shared()) co_await store_.read_again();  // no one name is contested
      if (stored && store_.has_rival(revision())) stored = fail(Error{.status = 409});
      if (stored) {
        plan_.is_new = false;
        in_step_.insert(hub);
      } else if (is_outage(stored.error()) && (!plan_.is_new || pace_.force)) {
        session_.cannot_use(session_.hubs[hub], stored.error());
        session_.hubs[hub].give_up(stored.error());
      } else {
        co_return fail(session_.hubs[hub].name(), stored.error());
      }
    }
    co_return in_step_.empty() && plan_.is_new ? fail("no hub answers") : Result<>();
  }

  Task<Result<>> store_despite_others() {
    for (int collisions = 0;; ++collisions) {
      const auto stored = co_await store_on_hubs();
      if (stored || stored.error().status != 409 || collisions == max_collisions) co_return stored;
      co_await runtime::sleep(runtime::jitter(0ms, 300ms), {});
      co_await store_.read_again();
      const bool is_ours = store_.history().revisions().contains(plan_.revision) && !store_.has_rival(revision());
      if (is_ours) continue;  // the same command, or this one's own write whose answer was lost
      if (gate_) co_return fail(fmt::format("another content has been stored as revision {}", plan_.revision));
      choose_revision(plan_, shipment_.package.digest(), store_.history(), store_.rule, store_.recipients,
                      plan_.revision);
    }
  }

  // A later revision that selects one of these workers will stand there, and this one never will.
  bool is_superseded() {
    const auto is_up = [this](std::size_t hub) { return session_.is_up(hub); };
    if (std::ranges::any_of(in_step_, is_up) && !store_.history().revisions().contains(plan_.revision)) {
      session_.error(fmt::format("revision {} stops here, as it has been deleted", plan_.revision));
      return true;
    }
    for (const Recipient* worker : plan_.audience.workers) {
      const fleet::StoredBundle* standing = store_.history().standing_for(*worker);
      if (standing == nullptr || standing->revision <= plan_.revision) continue;
      session_.error(fmt::format("revision {} stops here, as revision {} has taken its place", plan_.revision,
                                 standing->revision));
      return true;
    }
    return false;
  }

  Task<bool> store_stage() {
    if (const auto stored = co_await store_despite_others(); !stored) {
      const bool lacks_namespace = stored.error().status == 404;
      session_.error(stored.error().message + (lacks_namespace ? "; run `hubtether fleet update`" : ""));
      co_return false;
    }
    if (!gate_)
      gate_.emplace(fleet::Goal{store_.rule.name(), store_.app, plan_.revision, shipment_.package.removal()},
                    pace_.soak);
    co_await store_.tidy();
    tell(Notice::step,
         fmt::format("revision {} is stored for {}", plan_.revision, counted(stage().workers.size(), "worker")));
    co_return true;
  }

  StageStanding judge() {
    session_.roster.age_reports(session_.now());
    return gate_->judge(plan_, stage_, runtime::now());
  }

  // A watch can die in silence, so a stage ends only on a fresh list.
  Task<> read_afresh() {
    co_await session_.read_reports_again(store_.standbys_first().empty());
    co_await store_.read_again();
  }

  // A hub that was away may be the one that the workers follow.
  Task<> look_at_hubs_again() {
    const bool is_any_behind = in_step_.size() < session_.hubs.size();
    if (is_any_behind) co_await session_.read_reports_again(true);
    co_await store_.read_again();
    watch_reports();
    if (is_any_behind && (co_await store_on_hubs())) co_await store_.tidy();
  }

  void show_progress(const StageStanding& standing) const {
    const auto count_own = [&](const fleet::Recipients& workers) {
      return std::ranges::count_if(workers,
                                   [&](const auto* each) { return std::ranges::binary_search(stage().workers, each); });
    };
    const auto healthy = count_own(standing.passed) + count_own(standing.soaking);
    std::string line =
        fmt::format("{} of {} {}", healthy, healthy + count_own(standing.waiting), is_removal() ? "done" : "healthy");
    if (!standing.waiting.empty()) {
      const Recipient& first = *standing.waiting.front();
      line += "; " + first.name + ": " + gate_->goal().why_unmet(*first.member);
    } else if (!standing.soaking.empty()) {
      line += fmt::format("; they soak for {:.0f} s more", to_seconds(standing.soak_left));
    }
    tell(Notice::progress, line);
  }

  // The timeout is for becoming healthy. A soak may end after it, with the report that follows.
  Task<End> wait_for_stage() {
    const MonoTime deadline = runtime::now() + pace_.timeout;
    const MonoTime soak_deadline =
        deadline + pace_.soak + std::min(pace_.soak, hub::report_interval) + second_look_spacing;
    const auto is_over = [&](const StageStanding& standing) {
      const bool only_soaks = standing.waiting.empty() && !standing.soaking.empty();
      return runtime::now() >= (only_soaks ? soak_deadline : deadline);
    };
    for (MonoTime looked_at = runtime::now(); !is_superseded();) {
      StageStanding standing = judge();
      if (standing.has_passed || is_over(standing)) {
        co_await read_afresh();
        standing = judge();
        if (standing.has_passed && !store_.standbys_first().empty()) co_return conclude_stage(standing);
        if (is_over(standing)) co_return is_superseded() ? End::stopped : give_up(standing);
      }
      show_progress(standing);
      if (standing.soaking.empty() && runtime::now() >= looked_at + second_look_spacing) {
        co_await look_at_hubs_again();
        looked_at = runtime::now();
        continue;
      }
      co_await reported_.wait({}, 1s);
      co_await runtime::sleep(judging_spacing, {});
    }
    co_return End::stopped;
  }

  End conclude_stage(const StageStanding& standing) {
    session_.tell(Notice::progress, "");
    StageOutcome& outcome = outcome_.stages[stage_] = {.has_passed = true};
    if (standing.healthy_at) outcome.healthy_after = std::max<Duration>(*standing.healthy_at - began_, 0s);
    for (const Recipient* worker : stage().workers) {
      if (std::ranges::binary_search(standing.silent, worker)) outcome.silent.push_back(worker->name);
    }
    const std::size_t count = stage().workers.size() - outcome.silent.size();
    tell(Notice::step, fmt::format("{} {} after {:.1f} s", counted(count, "worker"), is_removal() ? "done" : "healthy",
                                   to_seconds(outcome.healthy_after.value_or(0s))));
    if (!outcome.silent.empty())
      session_.warn("these are silent, and catch up when they return: " + some_of(outcome.silent));
    return stage_ + 1 < plan_.stages.size() && is_superseded() ? End::stopped : End::passed;
  }

  End give_up(const StageStanding& standing) {
    session_.tell(Notice::progress, "");
    outcome_.stages[stage_] = {.silent = names_of(standing.silent)};
    const bool is_silent = standing.waiting.empty() && standing.soaking.empty();
    const fleet::Recipients& blamed = is_silent                  ? standing.silent
                                      : standing.waiting.empty() ? standing.soaking
                                                                 : standing.waiting;
    for (const Recipient* worker : blamed | std::views::take(max_explained)) {
      const std::string unmet = gate_->goal().why_unmet(*worker->member);
      session_.error(
          worker->name + ": " +
          (unmet.empty() ? "it has not reported staying healthy for " + format_duration(pace_.soak) : unmet));
    }
    const std::string why = store_.standbys_first().empty() ? "no hub answers"
                            : is_silent                     ? "all of its workers are silent"
                                                            : "it waited for " + some_of(names_of(blamed));
    const std::string where = plan_.stages.size() > 1 ? fmt::format(" at stage {}, {},", stage_ + 1, stage().name) : "";
    const Duration waited = std::chrono::round<std::chrono::seconds>(runtime::now() - began_);
    session_.error(
        fmt::format("revision {} stops{} after {}: {}", plan_.revision, where, format_duration(waited), why));
    return End::unhealthy;
  }

  void warn_of_held_prunes() {
    std::vector<std::string> holding;
    std::string example;
    for (const Recipient* worker : plan_.audience.workers) {
      const AppStatus* status = gate_->goal().status_on(*worker->member);
      if (!gate_->goal().why_unmet(*worker->member).empty() || status->message.empty()) continue;
      holding.push_back(worker->name);
      example = status->message;
    }
    if (!holding.empty()) session_.warn("prunes are held on " + some_of(holding) + ", such as that of " + example);
  }

  Task<> finish() {
    // Until every hub has a rollback, running it again must not undo it.
    if (in_step_.size() == session_.hubs.size()) co_await store_.mark_finished(plan_.revision);
    if (!is_removal()) co_return warn_of_held_prunes();
    std::set<std::string> needed_in;  // a removal stays for as long as a silent worker has yet to hear of it
    for (const Recipient* worker : plan_.audience.workers) {
      const AppStatus* status = gate_->goal().status_on(*worker->member);
      if (status == nullptr || status->state == AppStatus::deleted) continue;
      if (status->revision != plan_.revision || status->state != AppStatus::held) needed_in.insert(worker->ns);
    }
    co_await store_.erase_removals(needed_in);
  }

  AppStore& store_;
  FleetSession& session_;
  const Shipment& shipment_;
  fleet::RolloutPlan& plan_;
  const Pace pace_;
  Scope watches_;
  std::optional<fleet::StageGate> gate_;  // once the revision's number is certain
  std::size_t stage_ = 0;
  MonoTime began_;                           // this stage
  std::set<std::size_t> watched_, in_step_;  // hubs; those that have this stage
  Signal reported_;
  RolloutOutcome outcome_;
};

}  // namespace

Task<RolloutOutcome> roll_out(AppStore& store, const Shipment& shipment, fleet::RolloutPlan& plan, Pace pace) {
  co_return co_await Rollout(store, shipment, plan, pace).run();
}

}  // namespace hubtether::admin
