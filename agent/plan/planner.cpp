// What goes into the planner: the hubs' entries, the stored objects, and whom to follow.
#include <algorithm>

#include "hubtether/core/object.h"
#include "row.h"

namespace hubtether::plan {
namespace {

bool is_same_entry(const DesiredObject& one, const DesiredObject& other) {
  const auto fields = [](const DesiredObject& w) {
    return std::tie(w.digest, w.rule, w.source, w.mode, w.wave, w.adopt, w.version);
  };
  return fields(one) == fields(other);
}

}  // namespace

Planner::Planner(const std::vector<rules::Rule>& rules, std::size_t hubs, Pruner pruner, std::string agent, Gate& gate)
    : rules_(rules),
      gate_(gate),
      pruner_(std::move(pruner)),
      owner_{std::move(agent)},
      feeds_(hubs, std::vector<Feed>(rules.size())) {}

Planner::~Planner() = default;

Planner::Entry& Planner::row_for(const Key& key) {
  Entry& entry = *rows_.try_emplace(key).first;
  if (!entry.second) entry.second = std::make_unique<Row>();
  return entry;
}

void Planner::offer(FeedId feed, rules::Desired desired, MonoTime now) {
  Entry& entry = row_for(desired.key);
  Row& row = *entry.second;
  DesiredObject wanted(std::move(desired), feed.rule, rules_[feed.rule].name);
  const Sequence tick = gate_.next_sequence();
  const auto previous = std::ranges::find_if(row.offers, [&](const Offer& offer) {
    return offer.hub == feed.hub && offer.wanted->rule == feed.rule && offer.wanted->source == wanted.source;
  });
  if (previous != row.offers.end() && is_same_entry(*previous->wanted, wanted)) {
    previous->seen = tick;
    return;
  }
  const auto twin =
      std::ranges::find_if(row.offers, [&](const Offer& offer) { return is_same_entry(*offer.wanted, wanted); });
  if (previous == row.offers.end() && feed.hub == followed_ && row.history) row.history->done.reset();
  const bool new_content = previous == row.offers.end() || previous->wanted->digest != wanted.digest ||
                           previous->wanted->version != wanted.version;
  Offer offer{feed.hub, twin != row.offers.end() ? twin->wanted : std::make_shared<const DesiredObject>(std::move(wanted)),
              tick, tick};
  (previous != row.offers.end() ? *previous : row.offers.emplace_back()) = std::move(offer);
  ++revision_;
  if (feed.hub != followed_) return;
  if (row.history && new_content && row.history->failures > 0) row.history->retry_at = {};  // it may be the mend
  touch(entry, now);
}

void Planner::depart(Entry& entry, FeedId feed, const DesiredObject& last, Departure how, MonoTime now) {
  Row& row = *entry.second;
  if (feed.hub == followed_ && rules::is_owned(last.mode)) {
    row.decided = gate_.next_sequence();  // another source may win now, and that is news from the hub
    const bool release = how == Departure::released || last.keep || last.mode == Mode::frozen;
    // Keeping an object is safe on any evidence, and must outlast the switch that a relocation brings.
    if (release && row.actual && row.actual->owned && !row.actual->keep && row.winner(feed.hub) == nullptr) {
      pruner_.release(object_id(row.actual->uid));
    }
    if (believes_deletions_ && how != Departure::missing) {
      if (!row.history || !row.history->witness) pruner_.saw_deletion(feed.rule, now);
      row.past().witness = {release};
    }
  }
  touch(entry, now);
}

void Planner::withdraw(FeedId feed, const Key& key, const std::string& source, Departure how, MonoTime now) {
  const auto found = rows_.find(key);
  if (found == rows_.end()) return;
  auto& offers = found->second->offers;
  const auto offer = std::ranges::find_if(offers, [&](const Offer& each) {
    return each.hub == feed.hub && each.wanted->rule == feed.rule && each.wanted->source == source;
  });
  DesiredPtr last = std::make_shared<const DesiredObject>(rules::Desired{.source = source}, feed.rule, "");
  if (offer != offers.end()) {
    last = offer->wanted;
    offers.erase(offer);
  }
  depart(*found, feed, *last, how, now);
}

void Planner::withdraw_stale(FeedId feed, Sequence since, const std::function<std::optional<Departure>(const DesiredObject&)>& how,
                             MonoTime now) {
  std::vector<DesiredPtr> stale;
  for (const auto& [key, row] : rows_) {
    for (const Offer& offer : row->offers) {
      if (offer.hub == feed.hub && offer.wanted->rule == feed.rule && offer.seen < since) stale.push_back(offer.wanted);
    }
  }
  for (const DesiredPtr& wanted : stale) {
    if (const auto departure = how(*wanted)) withdraw(feed, wanted->key, wanted->source, *departure, now);
  }
}

void Planner::set_feed(FeedId feed, Freshness freshness, Setbacks setbacks, MonoTime now) {
  Feed& known = feeds_[feed.hub][feed.rule];
  if (known.freshness == freshness && known.setbacks == setbacks) return;
  known = {std::move(freshness), std::move(setbacks)};
  ++revision_;
  if (feed.hub == followed_) touch_all(now);
}

void Planner::set_target(const rules::WatchSpec& target, bool exhaustive, Freshness freshness, MonoTime now) {
  Target& known = targets_[target];
  const bool changed = known.freshness != freshness;
  known = {exhaustive, std::move(freshness)};
  if (changed) touch_all(now);
}

void Planner::drop_target(const rules::WatchSpec& target) { targets_.erase(target); }

// `settled` is an entry that the object is known to meet, because it is the answer to an apply or a dry run.
void Planner::record(Entry& entry, const Json& object, const DesiredObject* settled) {
  Row& row = *entry.second;
  const Side side = entry.first.side;
  const bool watch_was_first = row.actual && row.actual->version == text_at(object, "metadata", "resourceVersion");
  if (watch_was_first && settled != nullptr && row.verified == settled->digest) return;
  LiveObject actual = summarise(side, object, owner_);
  const bool same_object = row.actual && row.actual->uid == actual.uid;
  // Two watches and our own requests all report on one object, in no fixed order.
  if (row.actual && is_later(row.actual->version, actual.version)) return;
  if (!same_object) forget_object(row);
  // Losing its marks is drift in an object that is wanted. In one that is not, it is an operator's way to keep it.
  const bool is_wanted = followed_ && row.winner(*followed_) != nullptr;
  if (same_object && is_wanted && side == Side::worker && row.actual->owned && !actual.owned && actual.rule.empty()) {
    actual.owned = true;
    actual.rule = row.actual->rule;
  }

  const auto marked_as = std::ranges::find(row.offers, actual.applied, [](const Offer& o) { return o.wanted->digest; });
  const DesiredObject* wanted = settled != nullptr              ? settled
                         : marked_as != row.offers.end() ? marked_as->wanted.get()
                                                         : nullptr;
  if (wanted != nullptr && satisfies(object, *wanted)) {
    row.verified = wanted->digest;
    row.content = {};
  } else if (settled != nullptr) {
    row.verified = settled->digest;
    row.content = content_digest(object);
  } else if (row.content == Digest{} || row.content != content_digest(object)) {
    if (row.verified != Digest{}) row.past().rival = last_rival(object);
    row.verified = {};
  }
  if (row.verified != Digest{}) row.achieved = row.verified;
  row.actual = std::move(actual);
  row.changed = gate_.next_sequence();
}

void Planner::forget_object(Row& row) {
  if (row.actual && !pruner_.ledger().holds.empty()) pruner_.object_gone(object_id(row.actual->uid));
  row.actual.reset();
  row.verified = row.content = {};
  row.doomed = false;
  row.changed = gate_.next_sequence();
}

void Planner::observe(Side side, const Json& object, MonoTime now) {
  Entry& entry = row_for(rules::key_of(side, object));
  Row& row = *entry.second;
  row.seen = gate_.next_sequence();
  if (row.actual && row.actual->version == text_at(object, "metadata", "resourceVersion")) return;
  record(entry, object, nullptr);
  touch(entry, now);
}

void Planner::observe_deletion(Side side, const Json& object, MonoTime now) {
  const auto found = rows_.find(rules::key_of(side, object));
  if (found == rows_.end() || !found->second->actual) return;
  Row& row = *found->second;
  if (is_later(row.actual->version, text_at(object, "metadata", "resourceVersion"))) return;
  forget_object(row);
  if (row.history && row.history->failures > 0) row.history->retry_at = {};  // it may have been in the way
  touch(*found, now);
}

// After a restore of etcd, versions go backwards, so those from before a list say nothing about its objects.
Sequence Planner::begin_list(const rules::WatchSpec& target) {
  for (const auto& [key, row] : rows_) {
    if (row->actual && target.covers(key)) row->actual->version.clear();
  }
  return gate_.next_sequence();
}

void Planner::end_list(const rules::WatchSpec& target, Sequence began, MonoTime now) {
  const bool exhaustive = targets_[target].exhaustive;
  for (const auto& [key, row] : rows_) {
    if (row->actual && row->seen < began && (exhaustive || row->actual->owned) && target.covers(key))
      forget_object(*row);
  }
  set_target(target, exhaustive, {Freshness::State::current}, now);
}

void Planner::follow(std::size_t hub, const std::string& hub_name, const std::string& record_name, MonoTime now) {
  followed_ = hub;
  ++tenure_;
  owner_.worker = record_name;
  pruner_.follow(hub_name);
  std::erase_if(targets_, [](const auto& target) { return target.first.side == Side::hub; });
  for (const auto& [key, row] : rows_) {
    row->doomed = false;
    if (key.side == Side::hub) {
      forget_object(*row);
      row->achieved = {};
      row->history.reset();
    } else if (row->history) {
      row->history->witness.reset();
      row->history->retry_at = {};
    }
  }
  reviewed_at_ = {};
  touch_all(now);
}

void Planner::believe_deletions(bool believe, MonoTime now) {
  if (std::exchange(believes_deletions_, believe) && !believe) forget_deletions(now);
}

void Planner::forget_deletions(MonoTime now) {
  for (const auto& [key, row] : rows_) {
    row->doomed = false;
    if (row->history) row->history->witness.reset();
  }
  touch_all(now);
}

void Planner::run_timers(bool running, MonoTime now) {
  if (std::exchange(timers_run_, running) == running) return;
  pruner_.run_timers(running, now);
  if (!pruner_.ledger().holds.empty()) review_by(now);
}

std::size_t Planner::approve_prunes(MonoTime now) {
  ++revision_;
  review_by(now);
  return pruner_.approve();
}

}  // namespace hubtether::plan
