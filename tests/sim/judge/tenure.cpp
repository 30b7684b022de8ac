#include "judge/tenure.h"

namespace hubtether::sim {

void Tenure::shown(const ShownStatus& status) {
  promotions_.shown(status);
  if (status.switched_at != switched_at_) hub_.reset();
  switched_at_ = status.switched_at;
  // The phase is shown only once it is stored, but a switch is listed at once.
  if (hub_ || !status.active || (switched_at_ && status.switches.back().second != status.active)) return;
  hub_ = status.active;
  successions_.clear();
  for (Key key = 0; key < world_.setup.downward; ++key) note_wanted(key, false);
}

void Tenure::heard(HubId hub, const std::vector<const Version*>& sources, bool watched) {
  for (const Version* source : sources) judge_.rollbacks().heard(hub, *source);
  if (watched) watched_.insert(sources.begin(), sources.end());
  for (Key key = 0; key < world_.setup.downward; ++key) {
    if (hub == hub_) note_wanted(key, watched);
    if (caches_.wants(0, key) || caches_.wants(1, key)) continue;
    for (const HubId each : both_hubs) {
      if (caches_.departure(each, key) == nullptr) continue;
      judge_.rollbacks().dropped(each, key);
      if (each != hub_) successions_[key].passed.clear();
    }
  }
}

// Only a mirror renders every version. And of rival sources, only the winner's content can be replaced.
void Tenure::note_wanted(Key key, bool watched) {
  const std::vector<Offer> offers = caches_.offers(*hub_, key);
  const bool is_plain = offers.size() == 1 && rule_of(offers[0].want.feed) != Rule::sets && !offers[0].want.frozen;
  const auto wanted = is_plain ? std::optional(offers[0].want.as_content()) : std::nullopt;
  Succession& succession = successions_[key];
  if (succession.since <= judge_.rollbacks().last_lost(key) || !caches_.watches_sources(*hub_)) {
    succession = {.since = world_.timeline.serial()};
  }
  const auto before = std::exchange(succession.wanted, wanted);
  if (watched && before && before != wanted && offers.size() <= 1) succession.passed.push_back(*before);
}

Standing Tenure::standing_of(const Write& write, const Call& call) const {
  Standing standing{.tenure = switched_at_,
                    .promoted = promotions_.earliest(write.hub),
                    .hold_is_over = judge_.time_followed().at(write.hub) >= world_.setup.rollback_hold};
  const auto found = successions_.find(write.key);
  if (hub_ != write.hub || found == successions_.end()) return standing;
  // A write goes ahead with the content that it was fenced for, though the hub may have replaced that too.
  const std::vector<Content>& passed = found->second.passed;
  const int number = call.verb == Verb::apply ? Copy::from_json(call.body).content : 0;
  standing.passed = {passed.begin(), std::ranges::find(passed, number, &Content::number)};
  standing.heard_since = found->second.since;
  return standing;
}

std::optional<Key> Tenure::held_revert(const ShownStatus& status) const {
  const auto promoted = promotions_.latest();
  if (!promoted || !status.active) return std::nullopt;
  for (const auto& [key, rule] : status.held_rollbacks) {
    if (rule == Rule::sets && !caches_.watches_sources(*status.active)) continue;  // it needs both of its lists
    std::vector<Offer> offers = caches_.offers(*status.active, key);
    std::erase_if(offers, [&](const Offer& offer) { return rule_of(offer.want.feed) != rule; });
    const auto is_new = [&](const Offer& offer) {
      const Version& edit = last_edit(*offer.source);
      return edit.serial > *promoted && (watched_.contains(&edit) || !repeats_earlier(edit));
    };
    if (!offers.empty() && std::ranges::all_of(offers, is_new)) return key;
  }
  return std::nullopt;
}

}  // namespace hubtether::sim
