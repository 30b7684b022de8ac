// What a term tells: log lines, Events, counters and its part of /status.
#include <fmt/core.h>

#include "hubtether/core/log.h"
#include "hubtether/daemon/term.h"

namespace hubtether::daemon {
namespace {

Json time_or_null(const std::optional<Instant>& instant) { return instant ? Json(format_instant(*instant)) : Json(); }

bool is_trouble(election::Verdict verdict) {
  using election::Verdict;
  return verdict != Verdict::Active && verdict != Verdict::Standby && verdict != Verdict::NoClaim &&
         verdict != Verdict::Relocated;
}

}  // namespace

// A decision is shown once it is stored, so that what an operator has seen outlasts a crash.
void Term::show() {
  if (!state_stored() && save_error_.empty()) return;
  for (const Switch& change : state_stored() ? std::exchange(unannounced_, {}) : std::vector<Switch>()) {
    ++counters_.switches;
    events_.normal("HubSwitched", "switching from " + change.from + " to " + change.to + ": " + change.reason);
  }
  election::Decision next = decision_;
  if (!state_stored()) {
    next.phase = election::Phase::Searching;
    next.active.reset();
    next.reason = save_error_;
  }
  const election::Decision before = std::exchange(shown_, std::move(next));
  if (shown_.starting) return;

  bool changed = before.starting || before.phase != shown_.phase || before.active != shown_.active ||
                 before.pinned != shown_.pinned;
  if (changed) {
    const std::string phase(to_string(shown_.phase));
    const std::string line =
        fmt::format("{}{}: {}", phase, shown_.active ? " " + config_.hubs[*shown_.active].name : "", shown_.reason);
    shown_.active ? events_.normal(phase.c_str(), line) : events_.warning(phase.c_str(), line);
  }
  for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
    const auto& [verdict, detail] = shown_.hubs[hub];
    if (!before.starting && verdict == before.hubs[hub].verdict) continue;
    changed = true;
    log::write(is_trouble(verdict) ? log::Level::warn : log::Level::info,
               fmt::format("{} is {}: {}", config_.hubs[hub].name, to_string(verdict), detail));
  }
  if (changed) changed_();
}

void Term::check_claim(std::size_t hub, const Json& record) {
  const auto ca_of = [&](std::size_t named) { return hubs_[named].client.credentials().current().tls.ca.value_or(""); };
  std::string inputs = dump(election::stored_claim(record));
  for (std::size_t each = 0; each < hubs_.size(); ++each) inputs += ca_of(each);
  const Digest digest = Digest::of(inputs);
  if (std::exchange(hubs_[hub].warned_about, digest) == digest) return;
  const auto before = std::exchange(hubs_[hub].warnings, claim_warnings(config_, record, ca_of));
  if (hubs_[hub].warnings == before) return;
  for (const std::string& warning : hubs_[hub].warnings) log::warn(config_.hubs[hub].name + ": " + warning);
}

// A standby may mirror the annotation, so only a move that began on the hub in use is counted.
void Term::track_relocation(std::size_t hub, const election::Record& record) {
  Hub& tracked = hubs_[hub];
  tracked.relocation_counts |= state_.serving && state_.serving->hub == config_.hubs[hub].name;
  if (tracked.relocation_known && tracked.relocation_counts)
    counters_.count_relocation(tracked.relocation, record.relocation);
  tracked.relocation = record.relocation;
  tracked.relocation_known = true;
  if (!record.relocation || record.complete()) tracked.relocation_counts = false;
}

Json Term::hub_status(std::size_t hub) {
  const kube::Credentials& credentials = hubs_[hub].client.credentials();
  const auto changes = progress_ ? progress_->would_change(hub) : std::nullopt;
  return {{"name", config_.hubs[hub].name},
          {"verdict", to_string(shown_.hubs[hub].verdict)},
          {"detail", shown_.hubs[hub].detail},
          {"warnings", hubs_[hub].warnings},
          {"probeSeconds", hubs_[hub].probe_time ? Json(to_seconds(*hubs_[hub].probe_time)) : Json()},
          {"wouldChange", changes ? Json(*changes) : Json()},
          {"credentialExpires", time_or_null(credentials.credential_expiry())},
          {"caExpires", time_or_null(credentials.ca_expiry())}};
}

Json Term::status() {
  Json status = searching_status(load_error_.empty() ? shown_.reason : load_error_);
  status["phase"] = to_string(shown_.phase);
  if (shown_.active) status["active"] = config_.hubs[*shown_.active].name;
  status["synced"] = synced_;
  status["splitBrain"] = shown_.split_brain;
  if (!load_error_.empty()) status["stateError"] = load_error_;
  if (shown_.phase == election::Phase::Frozen) status["frozenSince"] = time_or_null(state_.frozen_since);
  if (state_.pin) status["pin"] = {{"hub", state_.pin->hub}, {"until", format_instant(state_.pin->until)}};
  for (const Switch& change : state_.switches) status["switches"].push_back(to_json(change));
  for (std::size_t hub = 0; hub < hubs_.size(); ++hub) status["hubs"].push_back(hub_status(hub));
  for (std::size_t rule = 0; progress_ && rule < rules_.size(); ++rule) {
    (rule < config_.sync.size() ? status["sync"].emplace_back() : status["publish"]) = progress_->rule_status(rule);
  }
  return status;
}

}  // namespace hubtether::daemon
