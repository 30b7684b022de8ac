#include "hold_lists.h"

#include <fmt/core.h>

#include "hubtether/core/mailbox.h"
#include "inbox.h"

namespace hubtether::admin {
namespace {

// A list follows its report by a second or so, and by ten after the worker has been given its rights.
constexpr Duration wait_for_lists = 12s, list_spacing = 300ms;

std::size_t size_of(const state::HoldListing& listing) {
  std::size_t size = listing.unlisted;
  for (const auto& [terms, objects] : listing.holds) size += objects.size();
  return size;
}

class Reading {
 public:
  Reading(FleetSession& session, std::vector<std::string> workers) : session_(session), waiting_(std::move(workers)) {}

  Task<FleetHolds> run() {
    for (const MonoTime deadline = runtime::now() + wait_for_lists;; co_await session_.read_reports_again(false)) {
      is_last_round_ = runtime::now() >= deadline;
      const std::vector<std::string> workers = std::exchange(waiting_, {});
      co_await in_parallel(workers.size(), workers_at_once, [&](std::size_t each) { return read(workers[each]); });
      if (waiting_.empty()) break;
      session_.tell(Notice::progress, "waiting for the lists of " + counted(waiting_.size(), "worker"));
      co_await runtime::sleep(list_spacing, {});
    }
    session_.tell(Notice::progress, "");
    warnings_.tell_as_warnings(session_);
    errors_.tell_as_errors(session_);
    co_return std::move(holds_);
  }

 private:
  Task<> read(std::string worker) {
    const fleet::Member& member = session_.roster.member(worker);
    if (!member.latest) co_return warnings_.add(worker, member.why_silent());
    const std::size_t hub = listening_hub(session_, worker);
    const std::string obstacle =
        co_await why_no_mailbox(session_, worker, session_.is_up(hub) ? hub : session_.hubs_ending_with(0).front());
    HoldListOnHub found = co_await read_hold_list(session_, worker);
    const bool is_silent = !member.why_silent().empty();
    if (!found.is_current && !is_silent && obstacle.empty() && !is_last_round_) co_return waiting_.push_back(worker);

    if (!obstacle.empty()) (found.is_current ? warnings_ : errors_).add(worker, obstacle);
    if (obstacle.empty() && !found.is_current) errors_.add(worker, "its latest list of holds is on no hub that is up");
    if (is_silent) warnings_.add(worker, "it is silent, so it is shown as it last reported");
    if (found.listing.unlisted > 0)
      warnings_.add(worker, fmt::format("{} more are held; they are listed once it has seen them, or these are settled",
                                        found.listing.unlisted));
    for (const std::string& warning : found.listing.warnings | std::views::take(20))
      warnings_.add(worker, shorten(warning, 300));
    if (!found.listing.holds.empty()) holds_[worker] = std::move(found.listing);
  }

  FleetSession& session_;
  std::vector<std::string> waiting_;
  bool is_last_round_ = false;
  FleetHolds holds_;
  Complaints warnings_, errors_;
};

}  // namespace

Task<HoldListOnHub> read_hold_list(FleetSession& session, std::string worker) {
  const hub::ReceivedReport latest = *session.roster.member(worker).latest;
  if (latest.report.holds_id.empty()) co_return HoldListOnHub{.is_current = latest.report.held == 0};
  HoldListOnHub found;
  const std::vector<std::size_t> hubs = session.hubs_ending_with(listening_hub(session, worker));
  for (const std::size_t hub : hubs | std::views::reverse) {
    const auto stored = co_await session.hubs[hub].call(
        {.path = kube::config_maps.path(mailbox_of(session, worker), mailbox::holds_of(worker))});
    const bool is_named = stored && text_at(*stored, "data", "id") == latest.report.holds_id;
    if (!stored || (!is_named && !found.listing.empty())) continue;
    const std::string bytes = base64_decode(text_at(*stored, "binaryData", mailbox::holds_key)).value_or("");
    const state::HoldListing listing = state::decode_listing(bytes);
    const WallTime workers_time = latest.sent + (session.now() - latest.stored);
    found.listing = after(workers_time - listing.at, listing);
    found.is_current = is_named && size_of(found.listing) >= latest.report.held;
    if (is_named) break;
  }
  co_return found;
}

Task<FleetHolds> read_fleet_holds(FleetSession& session, std::vector<std::string> workers) {
  co_return co_await Reading(session, std::move(workers)).run();
}

}  // namespace hubtether::admin
