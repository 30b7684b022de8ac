// `fleet sync HUB`.
#include <fmt/core.h>

#include "hubtether/admin/fleet_sync.h"
#include "hubtether/fleet/verdicts.h"
#include "inbox.h"
#include "replicator.h"
#include "saved_sources.h"
#include "source_writer.h"

namespace hubtether::admin {
namespace {

using fleet::CopyStep;

constexpr Duration wait_for_reports = 12s;  // they lag by ten while very many objects change

class OneSync {
 public:
  OneSync(FleetSession& session, SyncOptions options, std::vector<std::string> workers)
      : session_(session), options_(std::move(options)), workers_(std::move(workers)), replicator_(session) {}

  Task<SyncOutcome> run(std::function<bool(const std::vector<CopyStep>&)> agree) {
    if (co_await plan() && (outcome_.steps.empty() || agree(outcome_.steps)) && co_await save()) {
      co_await take_steps();
      co_await wait_for_workers();
    }
    co_await replicator_.close();
    co_return std::move(outcome_);
  }

 private:
  bool is_chosen(const std::string& worker) const { return std::ranges::binary_search(workers_, worker); }

  // Until the lists are in, the brake has judged, and the reports have caught up with a promotion.
  Task<> settle() {
    std::optional<MonoTime> listed_at;
    for (;;) {
      const auto again = replica_.advance(runtime::now());
      if (!replicator_.is_loading() && !listed_at) listed_at = runtime::now();
      if (listed_at && (!again || runtime::now() > *listed_at + 3 * Brake::pause)) break;
      session_.tell(Notice::progress, "comparing the hubs");
      co_await replicator_.changed().wait({}, again ? *again - runtime::now() : Signal::forever);
    }
    session_.tell(Notice::progress, "");
  }

  Task<bool> plan() {
    co_await settle();
    std::set<std::size_t> hubs{options_.hub};
    std::vector<std::string> unenrolled, holding;
    for (const auto& [worker, direction] : replica_.directions()) {
      if (!is_chosen(worker) || direction.from == options_.hub) continue;
      hubs.insert(direction.from);
      if (direction.has_holds) holding.push_back(worker);
      if (!session_.roster.member(worker).has_record_on(options_.hub)) unenrolled.push_back(worker);
    }
    if (hubs.size() == 1) session_.error(name_ + " is the hub that these workers follow; name a standby");
    const std::vector<fleet::StandbyStatus> statuses = replica_.status(runtime::now());
    for (const std::size_t hub : hubs) {
      if (!statuses[hub].error.empty())
        session_.error("nothing was changed, as " + statuses[hub].name + " cannot be read: " + statuses[hub].error);
    }
    if (!session_.errors.empty()) co_return false;
    if (!unenrolled.empty() && session_.file.hub_kind() == fleet::HubKind::plain)
      session_.warn(name_ + " has no record of " + some_of(unenrolled) + "; `hubtether fleet update` makes it");
    if (!holding.empty())
      session_.warn("the Active may have missed something, as these have holds: " + some_of(holding) +
                    "; see `hubtether fleet holds`");
    outcome_.steps = replica_.steps_for(options_.hub);
    std::erase_if(outcome_.steps, [this](const CopyStep& step) {
      return std::ranges::none_of(step.workers, std::bind_front(&OneSync::is_chosen, this));
    });
    co_return true;
  }

  Task<bool> save() {
    std::vector<SourceToSave> sources;
    for (const CopyStep& step : outcome_.steps | std::views::filter(is_saved_first))
      sources.push_back({step.source, step.is_record});
    const auto path = co_await save_sources(session_, options_.hub, std::move(sources), options_.fleet_file);
    outcome_.saved_in = path.value_or("");
    co_return path.has_value();
  }

  Task<> take(const CopyStep& step) {
    replica_.advance(runtime::now());
    const Result<> taken = can_be_taken(step) ? co_await replicator_.carry_out(step) : fail(step.why);
    outcome_.written += taken ? 1 : 0;
    session_.tell(Notice::progress, fmt::format("{} of {} written", outcome_.written, outcome_.steps.size()));
    if (!taken)
      left_[taken.error().message + (taken.error().fault == Fault::stopped ? "; run this command again" : "")]
          .push_back(step.source.str());
  }

  // Deletions come last, as an object may be moving between two sources.
  Task<> take_steps() {
    for (const bool deletions : {false, true}) {
      std::vector<const CopyStep*> steps;
      for (const CopyStep& step : outcome_.steps) {
        if ((step.action == fleet::CopyAction::remove) == deletions) steps.push_back(&step);
      }
      co_await in_parallel(steps.size(), sources_at_once, [&](std::size_t each) { return take(*steps[each]); });
    }
    session_.tell(Notice::progress, "");
    for (const auto& [why, sources] : left_) session_.error(some_of(sources) + ": " + why);
    if (left_.empty()) session_.tell(Notice::step, name_ + " is in step, after " + counted(outcome_.written, "write"));
  }

  // So that a promotion which follows at once is not refused by old reports.
  Task<> wait_for_workers() {
    std::vector<std::string> waiting = left_.empty() ? workers_ : std::vector<std::string>();
    const auto is_done = [this](const std::string& worker) {
      const fleet::Member& member = session_.roster.member(worker);
      if (!is_listening(member) || !member.has_record_on(options_.hub) ||
          member.latest->report.find_hub(name_) == nullptr)
        return true;
      return member.latest->report.held > 0 || std::ranges::count(followable_by(member, session_.file), name_) > 0;
    };
    const MonoTime deadline = runtime::now() + std::min(options_.timeout, wait_for_reports);
    while (!waiting.empty() && runtime::now() < deadline) {
      if (std::erase_if(waiting, is_done) > 0) continue;
      session_.tell(Notice::progress, "waiting for " + counted(waiting.size(), "worker") + " to see it");
      co_await replicator_.changed().wait({}, deadline - runtime::now());
    }
    session_.tell(Notice::progress, "");
    if (!waiting.empty())
      session_.warn("these do not report yet that they could follow " + name_ + ": " + some_of(waiting));
  }

  FleetSession& session_;
  const SyncOptions options_;
  const std::vector<std::string> workers_;  // by name
  const std::string& name_ = session_.hubs[options_.hub].name();
  Replicator replicator_;
  fleet::Replica& replica_ = replicator_.replica();
  SyncOutcome outcome_;
  std::map<std::string, std::vector<std::string>> left_;  // by why
};

}  // namespace

Task<SyncOutcome> sync_once(FleetSession& session, SyncOptions options,
                            std::function<bool(const std::vector<CopyStep>&)> agree) {
  auto workers = co_await session.choose_workers(options.choice, FleetSession::Reading::reports_and_records);
  if (workers && workers->empty()) session.error("the fleet has no workers yet, so no rule reads anything");
  if (!workers || !session.errors.empty()) co_return SyncOutcome();
  co_return co_await OneSync(session, std::move(options), std::move(*workers)).run(std::move(agree));
}

}  // namespace hubtether::admin
