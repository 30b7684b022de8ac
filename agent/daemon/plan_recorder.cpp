#include "hubtether/daemon/plan_recorder.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/report/hold_list.h"

namespace hubtether::daemon {
namespace {

Digest digest_without_timers(const state::HoldListing& listing) {
  if (listing.empty()) return {};
  std::uint64_t sum = listing.unlisted;
  for (const std::string& warning : listing.warnings) sum += holds::object_id(warning);
  for (const auto& [terms, objects] : listing.holds) {
    const std::uint64_t of_terms = holds::object_id(fmt::format("{} {} {}", terms.reason, terms.why, terms.counting));
    for (const holds::HeldObject& object : objects) sum += (of_terms | 1U) * object.id;
  }
  return Digest::of(std::to_string(sum));
}

std::vector<std::string> unlisted_places(const plan::View& view) {
  std::vector<std::string> warnings;
  for (const rules::WatchSpec& place : view.rules[*view.leftovers()].targets) {
    const auto cache = view.caches.targets().find(place);
    // The worker is listed only once there is a hub to follow.
    const bool is_out_of_reach = cache == view.caches.targets().end()
                                     ? !view.objects.followed()
                                     : cache->second.state.failing() && !cache->second.state.not_served();
    if (!is_out_of_reach) continue;
    warnings.push_back(
        fmt::format("an earlier rule may have left objects that the agent cannot list now; look with "
                    "`kubectl get {} {} -l {}`",
                    lowercase(place.kind), place.ns.empty() ? "-A" : "-n " + place.ns, place.label_selector));
  }
  return warnings;
}

std::size_t count_unlisted(const holds::HoldList& list, const plan::View& view) {
  std::set<holds::ObjectId> listed;
  for (const auto& [terms, objects] : list) {
    for (const holds::HeldObject& object : objects) listed.insert(object.id);
  }
  const auto is_unlisted = [&](const auto& each) { return each.second.holds() && !listed.contains(each.first); };
  return std::ranges::count_if(view.holds.ledger().holds, is_unlisted);
}

}  // namespace

PlanRecorder::PlanRecorder(engine::Engine& engine, StateKeeper& keeper, Listed listed)
    : engine_(engine),
      planner_(engine.planner()),
      keeper_(keeper),
      listed_(std::move(listed)),
      loaded_(std::exchange(keeper.state().listing, {})),
      stored_listing_(digest_without_timers(loaded_)) {
  // A first state is stored with the first decision.
  if (keeper.state().serving && scope_in_use(planner_.view()) != keeper.state().places) keeper.store_before_writing();
  tell(loaded_);
}

void PlanRecorder::tell(const state::HoldListing& listing) const {
  listed_(listing.empty() ? "" : stored_listing_.hex().substr(0, 16), listing);
}

void PlanRecorder::planned() {
  state::State& state = keeper_.state();
  const holds::Holds::Changes holds = planner_.take_hold_changes();
  if (holds.decided || engine_.kinds() != state.kinds) {
    state.kinds = engine_.kinds();
    keeper_.store_before_writing();
  }
  if (planner_.take_new_runs()) {
    state.job_runs = planner_.view().runs.oldest_first();
    keeper_.store_before_writing();
  }
  if (holds.progressed) keeper_.store_soon();
}

state::HoldListing PlanRecorder::listing() {
  const plan::View& view = planner_.view();
  const bool has_seen_all = has_seen_every_object(view);
  if (has_seen_all) loaded_ = {};
  const holds::Timers& timers = view.holds.timers();
  state::HoldListing listing{
      .warnings = unlisted_places(view),
      .at = runtime::wall_time(),
      .timers_current_for = holds::timer_step(std::max(timers.prune, timers.rollback.value_or(0s))) + 1s};
  if (has_leftovers_ || planner_.has_waiting_prunes() || !view.holds.empty())
    listing.holds = report::list_holds(planner_, runtime::now());
  report::add_unseen(listing.holds, loaded_.holds, view);
  if (!has_seen_all) listing.unlisted = count_unlisted(listing.holds, view);
  return listing;
}

void PlanRecorder::check_listing(bool has_leftovers) {
  has_leftovers_ = has_leftovers;
  if (digest_without_timers(listing()) != stored_listing_) keeper_.store_soon();
}

void PlanRecorder::fill(state::State& state) {
  const plan::View& view = planner_.view();
  state.ledger = view.holds.ledger();
  state.guard = view.guard.memory();
  if (const auto hub = view.objects.followed(); hub && state.serving)
    state.serving->high_waters = engine_.informers().high_waters(*hub);
  state.places = scope_in_use(view);
  has_leftovers_ |= !loaded_.holds.empty();
  state.listing = listing();
  const Digest before = std::exchange(stored_listing_, digest_without_timers(state.listing));
  if (before != stored_listing_) tell(state.listing);
}

}  // namespace hubtether::daemon
