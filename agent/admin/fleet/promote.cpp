// `fleet promote`: a preflight, then the claims, then a wait for each worker's report.
#include <fmt/core.h>

#include "../claims.h"
#include "hubtether/admin/fleet.h"
#include "hubtether/kube/watcher.h"

namespace hubtether::admin {
namespace {

using fleet::Move;

constexpr Duration wait_for_the_unlikely = 5s;  // those that --force took along

class FleetPromotion final : kube::WatchHandler {
 public:
  FleetPromotion(FleetSession& session, std::size_t target, std::vector<Move>& moves, Duration timeout)
      : session_(session), target_(target), moves_(moves), timeout_(timeout) {}

  Task<> run() {
    Scope watches(session_.scope);
    for (std::size_t hub = 0; hub < session_.hubs.size(); ++hub) {
      if (session_.is_up(hub))
        watches.spawn(kube::watch(session_.hubs[hub].client(), session_.reports(), *this, 500ms, watches.token()));
    }
    co_await write_claims();
    co_await wait_for_workers();
    co_await wait_for_stale_reports();
    co_await watches.close();
    report_outcome();
  }

 private:
  const fleet::Member& member_of(const Move& move) const { return session_.roster.member(move.worker); }

  Move* find_move(const std::string& worker) {
    const auto move = std::ranges::lower_bound(moves_, worker, {}, &Move::worker);
    return move != moves_.end() && move->worker == worker ? &*move : nullptr;
  }

  // On the other hubs only once it is on the promoted one: a worker whose hubs name each other follows neither.
  Task<> write_claims_on(std::size_t hub) {
    for (Move& move : moves_) {
      const fleet::Member& member = member_of(move);
      if (!session_.is_up(hub) || !member.has_record_on(hub) || (hub != target_ && !move.claimed)) continue;
      if (takes_claim(member, session_.file, hub)) {
        writes_[hub].push_back(
            {session_.file.namespace_for(move.worker), move.worker, member.records.at(hub).read, move.claim});
      } else if (hub == target_) {
        note_claim(move, {});
      }
    }
    co_await admin::write_claims(session_, hub, target_, writes_[hub], [this, hub](const ClaimWrite& write) {
      if (hub == target_) note_claim(*find_move(write.name), write.outcome);
      session_.tell(Notice::progress, "writing the claim on " + session_.hubs[hub].name() + ": " + write.name);
    });
  }

  Task<> write_claims() {
    const election::Settings settings = session_.config.election_settings();
    const WallTime now = runtime::wall_time();
    for (Move& move : moves_) move.claim = promotion_claim(member_of(move), settings, target_, now);
    started_ = runtime::now();
    co_await write_claims_on(target_);
    const std::size_t others = session_.hubs.size() - 1;
    co_await in_parallel(others, others,
                         [this](std::size_t other) { return write_claims_on(other < target_ ? other : other + 1); });
  }

  void note_claim(Move& move, const Result<>& written) {
    move.claimed = written.has_value();
    if (!written) move.obstacle = "its claim was not written: " + written.error().message;
    note_progress(move);
  }

  void note_progress(Move& move) {
    if (!move.claimed || move.followed_after || !member_of(move).follows(hub_)) return;
    move.followed_after = runtime::now() - started_;
    reported_.notify();
  }

  void listed(Json lease) override {
    if (Move* move = find_move(session_.roster.take_lease(lease, session_.now()))) note_progress(*move);
    reported_again_.notify();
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
      session_.tell(Notice::progress, fmt::format("{} of {} have followed {}", followed, moves_.size(), hub_));
      co_await reported_.wait({}, std::min<Duration>(began + patience - runtime::now(), 1s));
    }
    session_.tell(Notice::progress, "");
  }

  // The claim is written on the promoted hub first, so a worker's first report may show the old one too. That would
  // read as a split brain to whoever looks next.
  Task<> wait_for_stale_reports() {
    const auto failed = [](const ClaimWrite& write) { return !write.outcome; };
    for (std::size_t hub = 0; hub < writes_.size(); ++hub) {
      if (!session_.is_up(hub) || std::ranges::any_of(writes_[hub], failed)) co_return;  // then it may be real
    }
    const MonoTime deadline = runtime::now() + timeout_;
    while (!seeing_two_claims().empty() && runtime::now() < deadline) {
      session_.tell(Notice::progress, "waiting for the workers to see that the old claim is gone");
      co_await reported_again_.wait({}, deadline - runtime::now());
    }
    session_.tell(Notice::progress, "");
    if (const auto workers = seeing_two_claims(); !workers.empty())
      session_.warn("these still report that several hubs name themselves: " + some_of(workers));
  }

  std::vector<std::string> seeing_two_claims() const {
    std::vector<std::string> workers;
    for (const Move& move : moves_) {
      if (move.followed_after && member_of(move).latest->report.split_brain) workers.push_back(move.worker);
    }
    return workers;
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
      move.lag.clear();
      move.obstacle = move.followed_after ? "" : why_behind(move);
      if (!move.followed_after) {
        behind.push_back(move.worker);
        continue;
      }
      const hub::WorkerReport& report = member_of(move).latest->report;
      move.held = report.held;
      move.remark = report.phase == to_string(election::Phase::Following) ? "" : report.phase + ": " + report.reason;
    }
    report_old_claims();
    if (!behind.empty()) session_.error("did not follow " + hub_ + ": " + some_of(behind));
  }

  void report_old_claims() {
    const std::string remedy = "run this command again, or it may go on naming itself";
    for (std::size_t hub = 0; hub < writes_.size(); ++hub) {
      if (hub == target_) continue;
      std::vector<ClaimWrite>& failed = writes_[hub];
      std::erase_if(failed, [](const ClaimWrite& write) { return write.outcome.has_value(); });
      if (!failed.empty()) {
        session_.cannot_use(session_.hubs[hub], failed[0].outcome.error(),
                            fmt::format("{} there, such as {}'s, kept the old claim: {}",
                                        counted(failed.size(), "record"), failed[0].name, remedy));
      } else if (!session_.is_up(hub)) {
        session_.warn("the claim was not written on " + session_.hubs[hub].name() + "; when it is back, " + remedy);
      }
    }
  }

  FleetSession& session_;
  std::size_t target_;
  std::vector<Move>& moves_;  // by name
  Duration timeout_;
  const std::string& hub_ = session_.hubs[target_].name();
  std::vector<std::vector<ClaimWrite>> writes_{session_.hubs.size()};  // by hub
  MonoTime started_;
  Signal reported_, reported_again_;
};

}  // namespace

Task<std::vector<Move>> plan_promotion(FleetSession& session, std::size_t hub, WorkerChoice choice) {
  std::vector<Move> moves;
  const auto workers = co_await session.choose_workers(choice, FleetSession::Reading::reports_and_records);
  if (!workers) co_return moves;
  if (!session.is_up(hub)) {
    session.error(session.hubs[hub].name() + " cannot be promoted while it cannot be read");
    co_return moves;
  }
  for (const std::string& name : *workers)
    moves.push_back(plan_move(name, session.roster.member(name), session.file, hub));
  const election::Settings settings = session.config.election_settings();
  std::vector<std::string> unreported;
  for (const auto& [name, member] : session.roster.members()) {
    const bool is_meant = choice.names.empty() && (choice.selector.empty() || is_selected(member, settings));
    const bool is_a_worker = session.file.hub_kind() != fleet::HubKind::plain || followed_by(member, settings);
    if (!member.in_fleet && is_meant && is_a_worker) unreported.push_back(name);
  }
  if (moves.empty()) {
    session.error("no worker reports to the hubs; enroll them, or use `hubtether promote --all`");
  } else if (!unreported.empty()) {
    session.warn("these records have no report, so they are left as they are: " + some_of(unreported));
  }
  co_return moves;
}

bool passes_preflight(FleetSession& session, std::size_t hub, const std::vector<Move>& moves, bool force) {
  const std::string& name = session.hubs[hub].name();
  if (session.file.hub_kind() == fleet::HubKind::kubeslice)
    session.warn("this moves the workers, and does not promote KubeSlice's controller on " + name);
  if (force) return true;
  std::vector<std::string> stranded, ahead;
  for (const Move& move : moves) {
    if (!move.obstacle.empty()) stranded.push_back(move.worker);
    if (!move.lag.empty()) ahead.push_back(move.worker);
  }
  if (!stranded.empty()) {
    session.error(
        fmt::format("nothing was changed, as {} would be left behind: {}. Mend that, move the rest with "
                    "--workers, or go on with --force",
                    counted(stranded.size(), "worker"), some_of(stranded)));
  }
  if (!ahead.empty()) {
    session.error(
        fmt::format("nothing was changed, as {0} is not up to date for {1} whose Active still answers: {2}. Run "
                    "`hubtether fleet sync {0}`, or go on with --force, and the workers hold what it has missed",
                    name, counted(ahead.size(), "worker"), some_of(ahead)));
  }
  return stranded.empty() && ahead.empty();
}

Task<> promote_fleet(FleetSession& session, std::size_t hub, std::vector<Move>& moves, Duration timeout) {
  co_await FleetPromotion(session, hub, moves, timeout).run();
}

}  // namespace hubtether::admin
