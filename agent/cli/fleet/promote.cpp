// `fleet promote`: a preflight, then the claims, then a wait for each worker's report.
#include <fmt/core.h>

#include <set>

#include "../output.h"
#include "hubtether/fleet/claims.h"
#include "hubtether/kube/watcher.h"
#include "session.h"

namespace hubtether::cli {
namespace {

constexpr std::size_t concurrent_writes = 8;
constexpr Duration wait_for_the_unlikely = 5s;  // those that --force took along

struct Move {
  std::string worker, from, obstacle;
  std::optional<hub::Report::Forecast> forecast;
  election::Claim claim;
  std::optional<MonoTime> claimed_at;  // on the promoted hub
  std::optional<Duration> followed_after;
  bool was_there = false;
};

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
    if (!was_read || !session_.is_up(target_) || !choose_workers()) co_return conclude(false);
    if (!options_.json()) print_preflight();
    if (!passes_preflight() || options_.dry_run) co_return conclude(false);
    if (!options_.yes) {
      const auto agreed = ask(fmt::format("Promote {} for {}?", options_.hub, counted(moves_.size(), "worker")));
      if (!agreed.value_or(false))
        session_.error(agreed ? "nothing was changed" : "no answer, so nothing was changed; give --yes in a script");
      if (!agreed.value_or(false)) co_return std::max(conclude(false), agreed ? finding : misuse);
    }
    Scope watches(session_.scope);
    for (std::size_t hub = 0; hub < session_.hubs.size(); ++hub) {
      if (session_.is_up(hub))
        watches.spawn(kube::watch(session_.hubs[hub].client(), session_.reports(), *this, 500ms, watches.token()));
    }
    co_await write_claims();
    co_await wait_for_workers();
    co_await watches.close();
    report_outcome();
    co_return conclude(true);
  }

 private:
  const fleet::Member& member_of(const Move& move) const { return session_.roster.member(move.worker); }

  bool choose_workers() {
    std::vector<std::string> unknown, unreported;
    for (const std::string& name : wanted_) {
      if (!session_.roster.member(name).has_lease) unknown.push_back(name);
    }
    const WallTime now = runtime::wall_time();
    for (const auto& [name, member] : session_.roster.members()) {
      if (!wanted_.empty() && !wanted_.contains(name)) continue;
      if (member.has_lease) {
        moves_.push_back(plan_move(name, member, now));
      } else if (session_.file.hub_kind() != fleet::HubKind::plain || followed_by(member, settings_, now)) {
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

  Move plan_move(const std::string& name, const fleet::Member& member, WallTime now) const {
    Move move{.worker = name, .obstacle = obstacle_to(member, session_.file, target_, now)};
    move.was_there = member.follows(options_.hub, now);
    if (!member.latest) return move;
    move.from = member.latest->report.active;
    if (const hub::Report::Hub* hub = member.latest->report.find_hub(options_.hub)) move.forecast = hub->forecast;
    if (move.was_there) move.forecast = hub::Report::Forecast{};
    return move;
  }

  Cell remark_on(const Move& move) const {
    if (!move.obstacle.empty()) return {move.obstacle, Tone::bad};
    const hub::Report& report = member_of(move).latest->report;
    const std::string& freeze = member_of(move).records.at(target_).read.freeze;
    if (!freeze.empty()) return {"it will be Frozen there, by " + freeze, Tone::warning};
    if (report.phase == to_string(election::Phase::Frozen)) return {"it is Frozen: " + report.reason, Tone::warning};
    return move.was_there ? "it follows " + options_.hub + " already" : "";
  }

  void print_preflight() const {
    using Forecast = hub::Report::Forecast;
    Table table{{"WORKER", "FOLLOWS", "WOULD CHANGE", "ROLLBACKS HELD", "PRUNES HELD", "NOTES"}};
    for (const Move& move : moves_) {
      const auto foreseen = [&](auto count, Tone if_any) {
        if (!move.forecast) return Cell("?");
        return Cell(std::to_string(*move.forecast.*count), *move.forecast.*count > 0 ? if_any : Tone::plain);
      };
      table.push_back({move.worker, move.from.empty() ? "-" : move.from, foreseen(&Forecast::changes, Tone::plain),
                       foreseen(&Forecast::rollbacks, Tone::warning), foreseen(&Forecast::prunes, Tone::warning),
                       remark_on(move)});
    }
    print_table(table);
  }

  bool passes_preflight() {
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
    if (record == member_of(move).records.end() || record->second.read.complete() || !(is_target || move.claimed_at))
      co_return;
    Result<> written;
    if (record->second.claim() != move.claim)
      written = co_await session_.hubs[hub].write_claim(session_.record_of(move.worker), record->second.read,
                                                        move.claim, ca_);
    if (written && is_target) move.claimed_at = runtime::now();
    if (!written && is_target) move.obstacle = "its claim was not written: " + written.error().message;
    if (!written) unwritten_[hub].emplace_back(move.worker, written.error());
    if (is_target) note_progress(move);
    progress_.show(fmt::format("writing the claim on {}: {}", settings_.hubs[hub].name, move.worker));
  }

  Task<> write_claims_on(std::size_t hub) {
    return in_parallel(moves_.size(), concurrent_writes,
                       [this, hub](std::size_t move) { return write_claim(hub, moves_[move]); });
  }

  Task<> write_claims() {
    ca_ = session_.ca_for_workers(target_).value_or("");
    const WallTime now = runtime::wall_time();
    for (Move& move : moves_) move.claim = promotion_claim(member_of(move), settings_, target_, now);
    started_ = runtime::now();
    co_await write_claims_on(target_);
    for (std::size_t hub = 0; hub < session_.hubs.size(); ++hub) {
      if (hub != target_ && session_.is_up(hub)) co_await write_claims_on(hub);
    }
  }

  void note_progress(Move& move) {
    if (!move.claimed_at || move.followed_after || !member_of(move).follows(options_.hub, runtime::wall_time())) return;
    move.followed_after = runtime::now() - started_;
    reported_.notify();
  }

  void listed(Json lease) override {
    const std::string worker = session_.roster.take_lease(lease, runtime::wall_time());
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
        if (move.followed_after || !move.claimed_at) continue;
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
    const std::string obstacle = obstacle_to(member_of(move), session_.file, target_, runtime::wall_time());
    return !obstacle.empty() ? obstacle
                             : fmt::format("no word of it within {}; its last report says: {}",
                                           format_duration(timeout_), member_of(move).latest->report.reason);
  }

  void report_outcome() {
    Table table{{"WORKER", "FOLLOWED", "HELD", "NOTES"}};
    std::vector<std::string> behind;
    Duration slowest{};
    for (Move& move : moves_) {
      move.obstacle = move.followed_after ? "" : why_behind(move);
      if (!move.followed_after) {
        behind.push_back(move.worker);
        table.push_back({move.worker, {"no", Tone::bad}, "-", move.obstacle});
        continue;
      }
      const hub::Report& report = member_of(move).latest->report;
      slowest = std::max(slowest, *move.followed_after);
      table.push_back(
          {move.worker,
           {move.was_there ? "before" : fmt::format("after {:.1f} s", to_seconds(*move.followed_after)), Tone::good},
           {std::to_string(report.held), report.held > 0 ? Tone::warning : Tone::plain},
           report.phase == to_string(election::Phase::Following) ? "" : report.phase + ": " + report.reason});
    }
    if (!options_.json()) {
      print_line();
      print_table(table);
      print_line();
      print_line(fmt::format(
          "{} of {} followed {}{}", moves_.size() - behind.size(), counted(moves_.size(), "worker"), options_.hub,
          behind.size() < moves_.size() ? fmt::format(", within {:.1f} s", to_seconds(slowest)) : ""));
    }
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

  int conclude(bool promoted) const {
    using Forecast = hub::Report::Forecast;
    Json workers = Json::array();
    for (std::size_t index = 0; options_.json() && index < moves_.size(); ++index) {
      const Move& move = moves_[index];
      const auto foreseen = [&](auto count) { return move.forecast ? Json(*move.forecast.*count) : Json(); };
      workers.push_back({{"name", move.worker},
                         {"from", move.from.empty() ? Json() : Json(move.from)},
                         {"wouldChange", foreseen(&Forecast::changes)},
                         {"wouldRollBack", foreseen(&Forecast::rollbacks)},
                         {"wouldPrune", foreseen(&Forecast::prunes)},
                         {"problem", move.obstacle.empty() ? Json() : Json(move.obstacle)},
                         {"followed", move.followed_after.has_value()},
                         {"seconds", move.followed_after ? Json(to_seconds(*move.followed_after)) : Json()}});
    }
    return session_.conclude({{"hub", options_.hub}, {"promoted", promoted}, {"workers", std::move(workers)}});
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
