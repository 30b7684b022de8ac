// `fleet approve`, `disown`, `pause` and `resume`: a request for each worker, and its answer in the report.
#include <fmt/core.h>

#include "hold_lists.h"
#include "inbox.h"
#include "report_watch.h"

namespace hubtether::admin {
namespace {

using State = Errand::State;

constexpr Duration effect_spacing = 100ms, report_lag = 5s;

class Errands {
 public:
  Errands(FleetSession& session, Order order, std::vector<Errand>& errands)
      : session_(session), order_(std::move(order)), errands_(errands) {}

  Task<> run() {
    ReportWatch reports(session_);
    co_await for_each(&Errands::send);
    const MonoTime deadline = runtime::now() + order_.timeout;
    std::vector<std::string> awaited;
    for (const Errand& errand : errands_) {
      if (errand.state == State::stored && is_listening(session_.roster.member(errand.worker)))
        awaited.push_back(errand.worker);
    }
    co_await reports.wait_for(awaited, std::bind_front(&Errands::has_answered, this), order_.timeout, "have answered");
    co_await for_each(&Errands::conclude);
    do {
      under_way_ = 0;
      is_time_up_ = runtime::now() >= deadline;
      co_await for_each(&Errands::follow_holds);
      session_.tell(Notice::progress, under_way_ > 0 ? counted(under_way_, "worker") + " to go" : "");
    } while (under_way_ > 0 && co_await runtime::sleep(effect_spacing, {}));
    co_await reports.close();
    errors_.tell_as_errors(session_);
  }

 private:
  struct Sent {
    std::map<std::size_t, hub::Request> copies;  // by hub
    std::optional<RequestOutcome> outcome;
    std::optional<std::string> holds_id;  // of the list that `left` is from
    MonoTime moved_at;
    std::vector<HoldRow> left;
  };

  Task<> for_each(Task<> (Errands::*step)(Errand&)) {
    return in_parallel(errands_.size(), workers_at_once,
                       [this, step](std::size_t each) { return (this->*step)(errands_[each]); });
  }

  void give_up(Errand& errand, State state, std::string why) {
    errand.state = state;
    errand.message = std::move(why);
    errors_.add(errand.worker, errand.message);
  }

  // A pause is safe on whichever hub the worker comes to follow. A resume replaces it on each.
  Task<> send(Errand& errand) {
    const std::string& worker = errand.worker;
    const bool is_pause = order_.type == "pause", is_decision = !is_pause && order_.type != "resume";
    if (is_decision && errand.holds.empty()) co_return;
    std::size_t hub = listening_hub(session_, worker);
    if (is_pause && !session_.is_up(hub)) hub = session_.hubs_ending_with(0).front();
    std::string obstacle = co_await why_no_mailbox(session_, worker, hub);
    if (obstacle.empty() && is_decision) obstacle = why_outdated(session_.roster.member(worker).latest->report, hub);
    if (!obstacle.empty()) co_return give_up(errand, State::unsent, obstacle);

    hub::Request request = new_request(session_, worker, hub, order_.type, order_.lifetime);
    request.duration = order_.duration;
    request.holds = state::join_ids(ids_of(errand.holds));
    if (is_pause) {
      request.hub.clear();
      request.claim.reset();
    }
    errand.request = request.id;
    for (const std::size_t each : is_decision ? std::vector{hub} : session_.hubs_ending_with(hub)) {
      hub::Request copy = request;
      copy.created = session_.hubs[each].now();
      copy.expires = copy.created + order_.lifetime;
      const auto posted = co_await post(session_, worker, each, copy);
      if (posted) sent_[worker].copies[each] = std::move(copy);
      if (!posted && each == hub) co_return give_up(errand, State::unsent, posted.error().message);
    }
    errand.state = State::stored;
  }

  std::string why_outdated(const hub::WorkerReport& report, std::size_t hub) const {
    const std::string& name = session_.hubs[hub].name();
    return (report.active.empty() ? report.elected : report.active) == name
               ? ""
               : "its holds are from before " + name + " was promoted";
  }

  bool has_answered(const std::string& worker) {
    Sent& sent = sent_.at(worker);
    const auto& latest = session_.roster.member(worker).latest;
    for (const RequestAnswer& answer :
         latest && latest->report.answers ? *latest->report.answers : std::vector<RequestAnswer>()) {
      if (answer.id == sent.copies.begin()->second.id) sent.outcome = answer.outcome;
    }
    return sent.outcome.has_value();
  }

  Task<> conclude(Errand& errand) {
    if (errand.state != State::stored) co_return;
    Sent& sent = sent_.at(errand.worker);
    if (!has_answered(errand.worker)) {
      co_return give_up(errand, State::stored,
                        fmt::format("no answer; it finds the request if it follows the hub within {}",
                                    format_duration(order_.lifetime)));
    }
    errand.outcome = sent.outcome;
    errand.state = State::executed;
    errand.message = sent.outcome->message;
    if (!sent.outcome->executed) give_up(errand, State::refused, sent.outcome->message);
    sent.left = errand.holds;
    sent.moved_at = runtime::now();
    for (const auto& [hub, request] : sent.copies) co_await withdraw(session_, errand.worker, hub, request);
  }

  // For as long as they keep going.
  Task<> follow_holds(Errand& errand) {
    if (errand.state != State::executed || errand.holds.empty()) co_return;
    Sent& sent = sent_.at(errand.worker);
    const hub::WorkerReport& report = session_.roster.member(errand.worker).latest->report;
    if (report.active != sent.copies.begin()->second.hub) {
      errand.holds.clear();
      co_return errors_.add(errand.worker, "it has left its hub, which cancels what it had not carried out");
    }
    if (report.holds_id != sent.holds_id) {
      const std::string id = report.holds_id;
      const HoldListOnHub found = co_await read_hold_list(session_, errand.worker);
      sent.holds_id = found.is_current ? std::optional(id) : std::nullopt;
      const std::size_t before = sent.left.size();
      if (found.is_current) sent.left = still_listed(errand.holds, rows_of(found.listing));
      if (sent.left.size() < before) sent.moved_at = runtime::now();
    }
    const bool has_stalled = sent.holds_id && runtime::now() - sent.moved_at > patience_for(sent.left) + report_lag;
    if (!sent.left.empty() && !has_stalled && !is_time_up_) {
      ++under_way_;
      co_return;
    }
    errand.tally.done = note_left(std::exchange(errand.holds, {}), sent.left, errand.tally);
  }

  FleetSession& session_;
  const Order order_;
  std::vector<Errand>& errands_;
  std::map<std::string, Sent> sent_;  // by worker
  std::size_t under_way_ = 0;
  bool is_time_up_ = false;
  Complaints errors_;
};

}  // namespace

Result<std::vector<Errand>> plan_decisions(FleetSession& session, const FleetHolds& holds, const std::string& type,
                                           const HoldSelection& selection) {
  std::vector<Errand> errands;
  std::set<std::string> found, notes;
  for (const auto& [worker, listing] : holds) {
    const std::vector<HoldRow> rows = rows_of(listing);
    HoldSelection own = selection;
    own.ns = config::with_worker(own.ns, worker);
    own.objects.clear();
    for (const std::string& given : selection.objects) {
      const std::string reference = config::with_worker(given, worker);
      if (std::ranges::none_of(rows, [&](const HoldRow& row) { return is_named(row, reference, own); })) continue;
      own.objects.push_back(reference);
      found.insert(given);
    }
    const auto is_chosen = [&](const HoldRow& row) { return is_in_scope(row, own); };
    if (selection.objects.empty() ? std::ranges::none_of(rows, is_chosen) : own.objects.empty()) continue;
    auto decision = plan_decision(rows, type, own);
    if (!decision) return fail(worker, decision.error());
    notes.insert(decision->notes.begin(), decision->notes.end());
    errands.push_back({worker, std::move(decision->asked), std::move(decision->tally)});
  }
  for (const std::string& given : selection.objects) {
    if (!found.contains(given))
      return fail(shorten(given, 300) + " is held on none of these workers; see `hubtether fleet holds`");
  }
  if (errands.empty() && !selection.rule.empty())
    return fail("the rule " + shorten(selection.rule, 80) + " has no such hold; see `hubtether fleet holds`");
  for (const std::string& note : notes) session.tell(Notice::note, note);
  return errands;
}

Task<> run_errands(FleetSession& session, Order order, std::vector<Errand>& errands) {
  co_await Errands(session, std::move(order), errands).run();
}

}  // namespace hubtether::admin
