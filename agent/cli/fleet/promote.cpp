// `fleet promote`: a preflight, then the claims, then a wait for each worker's report.
#include <fmt/core.h>

#include <set>

#include "../output.h"
#include "hubtether/fleet/claims.h"
#include "hubtether/kube/watcher.h"
#include "moves.h"
#include "session.h"

namespace hubtether::cli {
namespace {

constexpr std::size_t concurrent_writes = 8;
constexpr Duration wait_for_the_unlikely = 5s;  // those that --force took along

std::string some_of(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t most = 20;
  if (std::ssize(names) <= most) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + most}, ", "), std::ssize(names) - most);
}

class FleetPromotion final : kube::WatchHandler {
 public:
  FleetPromotion(FleetSession& session, std::size_t target, std::set<std::string> wanted, Duration timeout)
      : session_(session),
        options_(session.options),
        settings_(session.file.common().election_settings()),
        target_(target),
        wanted_(std::move(wanted)),
        timeout_(timeout),
        unwritten_(session.hubs.size()) {}

  Task<int> run() {
    const bool was_read = co_await session_.read_hubs(FleetSession::Reading::reports_and_records);
    if (was_read && !session_.is_up(target_))
      session_.error(options_.hub + " cannot be promoted while it cannot be read");
    if (!was_read || !session_.is_up(target_) || !choose_workers()) co_return conclude();
    if (!options_.json()) print_preflight(moves_);
    if (!passes_preflight()) co_return conclude();
    if (options_.dry_run) {
      if (!options_.json()) print_line("Nothing was changed. Without --dry-run, this would go ahead");
      co_return conclude();
    }
    if (const int refusal = options_.yes ? fine : confirm(); refusal != fine) co_return std::max(conclude(), refusal);

    Scope watches(session_.scope);
    for (std::size_t hub = 0; hub < session_.hubs.size(); ++hub) {
      if (session_.is_up(hub))
        watches.spawn(kube::watch(session_.hubs[hub].client(), session_.reports(), *this, 500ms, watches.token()));
    }
    co_await write_claims();
    co_await wait_for_workers();
    co_await watches.close();
    report_outcome();
    co_return conclude();
  }

 private:
  const fleet::Member& member_of(const Move& move) const { return session_.roster.member(move.worker); }

  int confirm() {
    const auto agreed = ask(fmt::format("Promote {} for {}?", options_.hub, counted(moves_.size(), "worker")));
    for (Admin& hub : session_.hubs) hub.client().reset();  // a connection may have died in silence meanwhile
    if (agreed.value_or(false)) return fine;
    session_.error(agreed ? "nothing was changed" : "no answer, so nothing was changed; give --yes in a script");
    return agreed ? finding : misuse;
  }

  bool choose_workers() {
    std::vector<std::string> unknown, unreported;
    for (const std::string& name : wanted_) {
      if (!session_.roster.member(name).in_fleet) unknown.push_back(name);
    }
    for (const auto& [name, member] : session_.roster.members()) {
      if (!wanted_.empty() && !wanted_.contains(name)) continue;
      if (member.in_fleet) {
        moves_.push_back(plan_move(name, member));
      } else if (session_.file.hub_kind() != fleet::HubKind::plain || followed_by(member, settings_)) {
        unreported.push_back(name);
      }
    }
    if (!unknown.empty()) {
      session_.error("--workers: the fleet has no " + some_of(unknown) +
                     "; `hubtether fleet status` lists its workers");
    } else if (moves_.empty()) {
      session_.error("no worker reports to the hubs; enroll them, or use `hubtether promote --all`");
    } else if (!unreported.empty()) {
      session_.warn("these records have no report, so they are left as they are: " + some_of(unreported));
    }
    return unknown.empty() && !moves_.empty();
  }

  Move plan_move(const std::string& name, const fleet::Member& member) const {
    Move move{.worker = name, .obstacle = obstacle_to(member, session_.file, target_)};
    move.was_there = member.follows(options_.hub);
    if (!member.latest) return move;
    const hub::WorkerReport& report = member.latest->report;
    move.from = report.active;
    if (const hub::WorkerReport::Hub* hub = report.find_hub(options_.hub)) move.forecast = hub->forecast;
    if (move.was_there) move.forecast = hub::WorkerReport::Forecast{};
    if (!move.obstacle.empty()) return move;
    if (const std::string& freeze = member.records.at(target_).read.freeze; !freeze.empty()) {
      move.remark = "it will be Frozen there, by " + freeze;
    } else if (report.phase == to_string(election::Phase::Frozen)) {
      move.remark = "it is Frozen: " + report.reason;
    } else if (!move.forecast) {
      move.remark = "it has followed no hub since it started; `hubtether diff " + options_.hub + "` on it can tell";
    }
    return move;
  }

  bool passes_preflight() {
    if (session_.file.hub_kind() == fleet::HubKind::kubeslice)
      session_.warn("this moves the workers, and does not promote KubeSlice's controller on " + options_.hub);
    std::vector<std::string> stranded;
    for (const Move& move : moves_) {
      if (!move.obstacle.empty()) stranded.push_back(move.worker);
    }
    if (stranded.empty() || options_.force) return true;
    session_.error(
        fmt::format("nothing was changed, as {} would be left behind: {}. Mend that, move the rest with "
                    "--workers, or go on with --force",
                    counted(stranded.size(), "worker"), some_of(stranded)));
    return false;
  }

  // On the other hubs only once it is on the promoted one: a worker whose hubs name each other follows neither.
  Task<> write_claim(std::size_t hub, Move& move) {
    const auto record = member_of(move).records.find(hub);
    const bool is_target = hub == target_;
    if (record == member_of(move).records.end() || record->second.read.complete() || !(is_target || move.claimed))
      co_return;
    // Hive would copy a needless claim along with the record, and at the next relocation it would name the wrong hub.
    const bool is_needless = session_.file.hub_kind() == fleet::HubKind::hive && member_of(move).records.size() == 1;
    Result<> written;
    if (record->second.claim() != move.claim && !is_needless)
      written = co_await session_.hubs[hub].write_claim(session_.record_of(move.worker), record->second.read,
                                                        move.claim, ca_);
    if (written && is_target) move.claimed = true;
    if (!written && is_target) move.obstacle = "its claim was not written: " + written.error().message;
    if (!written) unwritten_[hub].emplace_back(move.worker, written.error());
    if (is_target) note_progress(move);
    progress_.show(fmt::format("writing the claim on {}: {}", settings_.hubs[hub].name, move.worker));
  }

  Task<> write_claims_on(std::size_t hub) {
    return in_parallel(session_.is_up(hub) ? moves_.size() : 0, concurrent_writes,
                       [this, hub](std::size_t move) { return write_claim(hub, moves_[move]); });
  }

  Task<> write_claims() {
    ca_ = session_.ca_for_workers(target_).value_or("");
    const WallTime now = runtime::wall_time();
    for (Move& move : moves_) move.claim = promotion_claim(member_of(move), settings_, target_, now);
    started_ = runtime::now();
    co_await write_claims_on(target_);
    const std::size_t others = session_.hubs.size() - 1;
    co_await in_parallel(others, others,
                         [this](std::size_t other) { return write_claims_on(other < target_ ? other : other + 1); });
  }

  void note_progress(Move& move) {
    if (!move.claimed || move.followed_after || !member_of(move).follows(options_.hub)) return;
    move.followed_after = runtime::now() - started_;
    reported_.notify();
  }

  void listed(Json lease) override {
    const std::string worker = session_.roster.take_lease(lease, session_.now());
    const auto move = std::ranges::lower_bound(moves_, worker, {}, &Move::worker);
    if (move != moves_.end() && move->worker == worker) note_progress(*move);
  }

  void changed(Json lease, bool deleted) override {
    if (!deleted) listed(std::move(lease));
  }

  Task<> wait_for_workers() {
    const MonoTime began = runtime::now();
    while (true) {
      std::size_t followed = 0;
      Duration patience{};
      for (const Move& move : moves_) {
        followed += move.followed_after ? 1 : 0;
        if (move.followed_after || !move.claimed) continue;
        patience = std::max(patience, move.obstacle.empty() ? timeout_ : std::min(timeout_, wait_for_the_unlikely));
      }
      if (runtime::now() >= began + patience) break;
      progress_.show(fmt::format("{} of {} have followed {}", followed, moves_.size(), options_.hub));
      co_await reported_.wait({}, std::min<Duration>(began + patience - runtime::now(), 1s));
    }
    progress_.clear();
  }

  std::string why_behind(const Move& move) const {
    if (!move.obstacle.empty()) return move.obstacle;
    const std::string obstacle = obstacle_to(member_of(move), session_.file, target_);
    return !obstacle.empty() ? obstacle
                             : fmt::format("no word of it within {}; its last report says: {}",
                                           format_duration(timeout_), member_of(move).latest->report.reason);
  }

  void report_outcome() {
    std::vector<std::string> behind;
    for (Move& move : moves_) {
      move.obstacle = move.followed_after ? "" : why_behind(move);
      if (!move.followed_after) {
        behind.push_back(move.worker);
        continue;
      }
      const hub::WorkerReport& report = member_of(move).latest->report;
      move.held = report.held;
      move.remark = report.phase == to_string(election::Phase::Following) ? "" : report.phase + ": " + report.reason;
    }
    if (!options_.json()) print_outcome(moves_, options_.hub);
    report_old_claims();
    if (!behind.empty()) session_.error("did not follow " + options_.hub + ": " + some_of(behind));
  }

  void report_old_claims() {
    const std::string remedy = "run this command again, or it may go on naming itself";
    for (std::size_t hub = 0; hub < unwritten_.size(); ++hub) {
      if (hub == target_) continue;
      if (!unwritten_[hub].empty()) {
        const auto& [worker, why] = unwritten_[hub].front();
        session_.cannot_use(session_.hubs[hub], why,
                            fmt::format("{} there, such as {}'s, kept the old claim: {}",
                                        counted(unwritten_[hub].size(), "record"), worker, remedy));
      } else if (!session_.is_up(hub)) {
        session_.warn("the claim was not written on " + settings_.hubs[hub].name + "; when it is back, " + remedy);
      }
    }
  }

  int conclude() const {
    return session_.conclude({{"hub", options_.hub},
                              {"promoted", std::ranges::any_of(moves_, &Move::claimed)},
                              {"workers", options_.json() ? to_json(moves_) : Json()}});
  }

  FleetSession& session_;
  const Options& options_;
  election::Settings settings_;
  std::size_t target_;
  std::set<std::string> wanted_;  // empty for all
  Duration timeout_;
  std::string ca_;
  std::vector<Move> moves_;                                            // by name
  std::vector<std::vector<std::pair<std::string, Error>>> unwritten_;  // by hub
  MonoTime started_;
  Signal reported_;
  ProgressLine progress_;
};

}  // namespace

Task<int> fleet_promote(FleetSession& session) {
  const auto target = session.file.common().find_hub(session.options.hub);
  if (!target) co_return complain(misuse, target.error().message);
  const auto timeout = parse_duration(session.options.timeout);
  if (!timeout) co_return complain(misuse, "--timeout: expected a duration such as 30s or 5m");
  std::set<std::string> wanted;
  for (const std::string& list : session.options.workers) {
    for (const std::string_view name : split(list, ',')) wanted.emplace(trim(name));
  }
  // A script's empty variable must not move the whole fleet.
  if (wanted.contains("")) co_return complain(misuse, "--workers: expected names, such as worker-1,worker-2");
  FleetPromotion promotion(session, *target, std::move(wanted), *timeout);
  co_return co_await promotion.run();
}

}  // namespace hubtether::cli
