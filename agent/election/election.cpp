#include "hubtether/election/election.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "hubtether/core/url.h"

namespace hubtether::election {
namespace {

using Answer = Observation::Answer;
using Index = std::size_t;

// One application of the rules.
class Round {
 public:
  Round(const Settings& settings, const std::vector<Observation>& observations, Memory memory)
      : settings_(settings), observations_(observations), before_(std::move(memory)), memory_(before_) {
    for (Index hub = 0; hub < size(); ++hub) {
      note_marks(hub);
      if (before_.followed && before_.followed->hub == name(hub)) followed_ = hub;
    }
  }

  Decision run(const std::string& pin) {
    decision_.starting = !where([&](Index hub) { return answer(hub) == Answer::none_yet; }).empty();
    if (decision_.starting) {
      decision_.reason = "waiting for every hub's first answer or timeout";  // rule 4
    } else {
      if (!elect_by_claim()) elect_without_claim();
      const auto claimed_anew = where([&](Index hub) { return is_candidate(hub) && is_changed(hub); });
      remember();
      apply(pin);
      decision_.new_claim = std::ranges::count(claimed_anew, decision_.active) > 0;
    }
    conclude();
    return std::move(decision_);
  }

 private:
  Index size() const { return settings_.hubs.size(); }
  const std::string& name(Index hub) const { return settings_.hubs[hub].name; }
  Answer answer(Index hub) const { return observations_[hub].answer; }
  const Record& record(Index hub) const { return observations_[hub].record; }
  bool answered(Index hub) const { return answer(hub) == Answer::record || answer(hub) == Answer::gone; }
  bool has_record(Index hub) const { return answer(hub) == Answer::record && !record(hub).complete(); }

  template <typename Test>
  std::vector<Index> where(Test test) const {
    std::vector<Index> hubs;
    std::ranges::copy_if(std::views::iota(Index{0}, size()), std::back_inserter(hubs), test);
    return hubs;
  }

  const Memory::Seen& seen(Index hub) const {
    static const Memory::Seen never;
    const auto found = memory_.hubs.find(name(hub));
    return found == memory_.hubs.end() ? never : found->second;
  }

  void note_marks(Index hub) {
    if (!answered(hub) && !observations_[hub].saw_complete) return;
    Memory::Seen& marks = memory_.hubs[name(hub)];
    marks.endpoint = settings_.hubs[hub].endpoint;
    marks.complete |= observations_[hub].saw_complete;
    if (answer(hub) != Answer::record) return;
    marks.complete = record(hub).complete();
    marks.has_field |= record(hub).field_claim.has_value();
  }

  // Rule 5: a claim that names a hub seen complete counts as no claim.
  std::optional<Claim> unless_void(const std::optional<Claim>& claim) const {
    const auto named = claim ? named_by(settings_, *claim) : std::nullopt;
    return named && seen(*named).complete ? std::nullopt : claim;
  }

  std::optional<Claim> claim(Index hub) const {
    if (!has_record(hub)) return std::nullopt;
    return unless_void(seen(hub).has_field ? record(hub).field_claim : record(hub).annotation_claim);
  }

  std::optional<Claim> last_claim(Index hub) const {
    const auto current = claim(hub);
    return current ? current : unless_void(seen(hub).claim);
  }

  bool names(const std::optional<Claim>& claim, Index hub) const { return claim && named_by(settings_, *claim) == hub; }
  bool is_candidate(Index hub) const { return names(claim(hub), hub); }  // rule 1
  bool has_left(Index hub) const { return seen(hub).complete || answer(hub) == Answer::gone; }

  // Rule 3, from here to is_superseded.
  bool loses_to_followed(Index hub) const {
    return !settings_.follow_older_claims && followed_ && hub != *followed_ && before_.followed->claim &&
           !claim(hub)->beats(*before_.followed->claim);
  }

  // A hub that never answered before may have held its claim all along.
  bool is_changed(Index hub) const { return before_.hubs.contains(name(hub)) && claim(hub) != seen(hub).claim; }

  bool is_superseded(Index hub) const {
    if (!loses_to_followed(hub)) return false;
    const bool conceded = has_left(*followed_) || names(last_claim(*followed_), hub);
    return !conceded && (!is_changed(hub) || is_candidate(*followed_));
  }

  // The followed hub may have died just before this claim appeared, and only a later read can tell.
  bool is_undecided(Index hub) const {
    return is_candidate(hub) && is_superseded(hub) && is_changed(hub) &&
           observations_[*followed_].started < observations_[hub].finished;
  }

  void choose(Index hub, std::string reason) {
    decision_.active = hub;
    decision_.reason = std::move(reason);
  }

  // Rule 2. Claims equal in time and identity fall back on the endpoint, which no order of the config affects.
  bool elect_by_claim() {
    const auto eligible = where([&](Index hub) { return is_candidate(hub) && !is_superseded(hub); });
    if (eligible.empty()) return false;
    const Index winner = *std::ranges::min_element(eligible, [&](Index one, Index other) {
      return claim(one)->beats(*claim(other)) ||
             (!claim(other)->beats(*claim(one)) && settings_.hubs[one].endpoint < settings_.hubs[other].endpoint);
    });
    choose(winner,
           name(winner) + " is reachable and names itself" + (eligible.size() > 1 ? ", with the newest claim" : ""));
    return true;
  }

  // Without the error's own words, which can differ from one poll to the next.
  std::string why_unread(Index hub) const {
    switch (answer(hub)) {
      case Answer::unauthorized:
        return name(hub) + " accepts no credential of this worker, or denies it the record (Unauthorized)";
      case Answer::bad_certificate:
        return name(hub) + " has a certificate that is not trusted";
      case Answer::ambiguous:
        return name(hub) + " has several records that match";
      case Answer::gone:
        return name(hub) + " has no record of this worker";
      default:
        return name(hub) + " gives no answer";
    }
  }

  // Rules 5 and 6.
  void elect_without_claim() {
    if (!followed_) return take_first_listed();
    const Index followed = *followed_;
    if (has_left(followed)) return follow_relocation();
    if (has_record(followed) && (!last_claim(followed) || names(last_claim(followed), followed))) {
      return choose(followed, name(followed) + " has the record and no claim; staying with it");
    }
    decision_.reason = has_record(followed)
                           ? fmt::format("the last claim on {} named {}, and no reachable hub has a winning claim",
                                         name(followed), whom(*last_claim(followed)))
                           : why_unread(followed) + ", and no other hub has a winning claim";
  }

  void take_first_listed() {
    decision_.reason = "no reachable hub names itself";
    if (!where([&](Index hub) { return last_claim(hub).has_value(); }).empty()) return;
    for (Index hub = 0; hub < size(); ++hub) {
      if (has_record(hub)) return choose(hub, name(hub) + " is the first hub with the record, and none has a claim");
      if (!answered(hub)) {
        decision_.reason = fmt::format("no hub has a claim, and {}; it is listed first", why_unread(hub));
        return;
      }
    }
    decision_.reason = "no hub has the record";
  }

  void follow_relocation() {
    const std::string left = "the record has left " + name(*followed_);
    const auto holders = where([&](Index hub) { return has_record(hub); });
    const auto silent = where([&](Index hub) { return !answered(hub) && !seen(hub).complete; });
    if (!silent.empty()) {
      decision_.reason = left + ", and " + why_unread(silent[0]);
    } else if (holders.size() != 1) {
      decision_.reason = fmt::format("{}, and {} other hubs have it", left, holders.size());
    } else if (record(holders[0]).relocation) {
      decision_.reason = fmt::format("{}, and is still being relocated on {}", left, name(holders[0]));
    } else if (const auto other = last_claim(holders[0]); other && !names(other, holders[0])) {
      decision_.reason = fmt::format("{}, and {} names {}", left, name(holders[0]), whom(*other));
    } else {
      choose(holders[0], fmt::format("{}, and only {} has it", left, name(holders[0])));
    }
  }

  void remember() {
    Memory next = memory_;
    for (Index hub = 0; hub < size(); ++hub) {
      if (is_undecided(hub) && decision_.active == followed_) {
        decision_.recheck = followed_;
      } else if (claim(hub)) {
        next.hubs[name(hub)].claim = claim(hub);
      }
    }
    if (const auto hub = decision_.active; hub && (hub != followed_ || claim(*hub))) {
      next.followed = {name(*hub), last_claim(*hub)};
    }
    memory_ = std::move(next);
  }

  void apply(const std::string& pin) {
    const auto pinned = where([&](Index hub) { return name(hub) == pin; });
    const auto followed = decision_.active ? decision_.active : followed_;
    decision_.refuses_pin = followed && has_record(*followed) && !record(*followed).freeze.empty();
    if (pinned.empty() || decision_.refuses_pin) return;
    decision_.pinned = true;
    if (answer(pinned[0]) == Answer::record) return choose(pinned[0], pin + " is pinned");
    decision_.active.reset();
    decision_.reason = pin + " is pinned, but " + why_unread(pinned[0]);
  }

  void conclude() {
    if (const auto hub = decision_.active) {
      decision_.phase = record(*hub).freeze.empty() ? Phase::Following : Phase::Frozen;
      if (decision_.phase == Phase::Frozen) decision_.reason = name(*hub) + "'s record has " + record(*hub).freeze;
    }
    for (Index hub = 0; hub < size(); ++hub) decision_.hubs.push_back(judge(hub));
    decision_.split_brain = where([&](Index hub) { return is_candidate(hub); }).size() > 1;
    decision_.memory = decision_.starting ? before_ : memory_;
  }

  std::string whom(const Claim& claim) const {
    const auto named = named_by(settings_, claim);
    return named ? name(*named) : claim.str() + ", which is no configured hub";
  }

  Judgement judge(Index hub) const {
    const std::string& detail = observations_[hub].detail;
    switch (answer(hub)) {
      case Answer::none_yet:
        return {HubVerdict::Unreachable, "no answer yet"};
      case Answer::unreachable:
        return {HubVerdict::Unreachable, detail + "; check the hub and the route to it"};
      case Answer::bad_certificate:
        return {HubVerdict::CertVerificationFailed, detail + "; check this hub's CA bundle and server name"};
      case Answer::unauthorized:
        return {HubVerdict::Unauthorized, detail + "; check this hub's credential and its role"};
      case Answer::ambiguous:
        return {HubVerdict::NoRecord, detail + "; make cluster.labelSelector match exactly one"};
      case Answer::gone:
        return {HubVerdict::NoRecord, detail + (seen(hub).complete ? "; it was relocated" : "; check `cluster`")};
      case Answer::record:
        break;
    }
    return judge_record(hub);
  }

  Judgement judge_record(Index hub) const {
    const auto own = claim(hub);
    if (hub == decision_.active) {
      return {HubVerdict::Active, own ? "its claim is " + own->str() : "it has the record and no claim"};
    }
    if (record(hub).complete()) return {HubVerdict::Relocated, "its record has " + record(hub).freeze};
    if (!own) return {HubVerdict::NoClaim, "it has the record and no claim; promote it to make it Active"};
    if (is_candidate(hub)) {
      if (decision_.starting) return {HubVerdict::Standby, "it names itself; waiting for the other hubs"};
      if (decision_.pinned) return {HubVerdict::Superseded, "it names itself, but another hub is pinned"};
      return {HubVerdict::Superseded, fmt::format("its claim, {}, loses to that of {}; promote it again to use it",
                                                  own->str(), memory_.followed->hub)};
    }
    if (same_endpoint(own->endpoint, settings_.hubs[hub].endpoint)) {
      return {HubVerdict::IdentityMismatch,
              fmt::format("its claim has its own endpoint, but the identity \"{}\" and not \"{}\"; correct `identity` "
                          "or the hub's --ha-identity",
                          own->identity, settings_.hubs[hub].identity)};
    }
    return {HubVerdict::Standby, "its claim names " + whom(*own)};
  }

  const Settings& settings_;
  const std::vector<Observation>& observations_;
  const Memory before_;
  Memory memory_;
  std::optional<Index> followed_;
  Decision decision_;
};

}  // namespace

std::string_view to_string(Phase phase) {
  constexpr std::array<std::string_view, phase_count> names{"Following", "Frozen", "Searching"};
  return names.at(static_cast<std::size_t>(phase));
}

std::string_view to_string(HubVerdict verdict) {
  constexpr std::array<std::string_view, verdict_count> names{
      "Active",    "Standby",     "IdentityMismatch",       "Superseded",  "NoClaim", "NoRecord",
      "Relocated", "Unreachable", "CertVerificationFailed", "Unauthorized"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::optional<HubVerdict> parse_verdict(std::string_view name) {
  for (int value = 0; value < verdict_count; ++value) {
    if (to_string(static_cast<HubVerdict>(value)) == name) return static_cast<HubVerdict>(value);
  }
  return std::nullopt;
}

bool can_be_followed(HubVerdict verdict) {
  return verdict == HubVerdict::Active || verdict == HubVerdict::Standby || verdict == HubVerdict::Superseded ||
         verdict == HubVerdict::NoClaim;
}

std::optional<WallTime> Memory::newest_claim() const {
  std::optional<WallTime> newest = followed && followed->claim ? followed->claim->updated : std::nullopt;
  for (const auto& [name, seen] : hubs) {
    if (seen.claim) newest = std::max(newest, seen.claim->updated);
  }
  return newest;
}

Claim claim_of(const Hub& hub, std::optional<WallTime> date) {
  return {hub.endpoint, hub.identity.empty() ? hub.name : hub.identity, date};
}

std::optional<std::size_t> named_by(const Settings& settings, const Claim& claim) {
  const auto& hubs = settings.hubs;
  auto hub = std::ranges::find_if(hubs, [&](const Hub& each) { return same_endpoint(each.endpoint, claim.endpoint); });
  if (hub == hubs.end() && !claim.identity.empty()) hub = std::ranges::find(hubs, claim.identity, &Hub::identity);
  if (hub == hubs.end() || (!hub->identity.empty() && hub->identity != claim.identity)) return std::nullopt;
  return hub - hubs.begin();
}

std::optional<std::size_t> recognise(const Settings& settings, const Memory& memory, const std::string& name) {
  const auto is_at = [](const Hub& hub, const Memory::Seen& seen) {
    return same_endpoint(hub.endpoint, seen.endpoint);
  };
  const auto seen = memory.hubs.find(name);
  std::optional<std::size_t> same_name;
  for (std::size_t index = 0; index < settings.hubs.size(); ++index) {
    const Hub& hub = settings.hubs[index];
    if (seen != memory.hubs.end() && is_at(hub, seen->second)) return index;
    const bool is_another =
        std::ranges::any_of(memory.hubs, [&](const auto& other) { return is_at(hub, other.second); });
    if (hub.name == name && !is_another) same_name = index;
  }
  return same_name;
}

Memory with_present_names(const Settings& settings, const Memory& stored) {
  Memory memory;
  for (const auto& [old_name, seen] : stored.hubs) {
    const auto index = recognise(settings, stored, old_name);
    if (!index) continue;
    const Hub& hub = settings.hubs[*index];
    memory.hubs[hub.name] = seen;
    memory.hubs[hub.name].endpoint = hub.endpoint;
    if (stored.followed && stored.followed->hub == old_name) memory.followed = {hub.name, stored.followed->claim};
  }
  return memory;
}

Observation succeed(const Observation& previous, Observation next) {
  if (next.answer == previous.answer && next.record == previous.record) next.finished = previous.finished;
  next.saw_complete = next.answer != Answer::record && (next.saw_complete || previous.saw_complete);
  return next;
}

Decision decide(const Settings& settings, const std::vector<Observation>& observations, const Memory& memory,
                const std::string& pin) {
  return Round(settings, observations, with_present_names(settings, memory)).run(pin);
}

}  // namespace hubtether::election
