#include "judge/witness.h"

namespace hubtether::sim {
namespace {

bool has_left(HubId hub, const Version* version) {
  if (version == nullptr || !version->exists) return true;
  const Record record = Record::from_json(version->object);
  return record.complete() || (record.claim && !record.names(hub));
}

}  // namespace

Witness::Witness(Judge& judge, const Caches& caches, bool state_was_there)
    : judge_(judge),
      world_(judge.world()),
      history_(judge.history()),
      caches_(caches),
      older_(judge.older()),
      losses_(judge.losses()),
      wrong_holds_(judge.wrong_holds()),
      followed_since_(world_.now()),
      objects_(world_.setup.downward) {
  older_.forget(state_was_there ? Kept::in_memory : Kept::in_state);
  wrong_holds_.restarted();
  if (!state_was_there) {
    judge.seen_at_rest() = {};
    losses_.state_lost();
    wrong_holds_.switched(std::nullopt);
  }
  seen_ = judge.seen_at_rest();
}

void Witness::shown(const ShownStatus& status) {
  if (!status.leader) return;
  const bool is_same_switch = status.switches == seen_.switches && status.switched_second() == seen_.switched_at &&
                              (!status_.leader || status.switched_at == status_.switched_at);
  if (!is_same_switch) {
    const bool is_single = status_.leader && status.switches.size() == status_.switches.size() + 1;
    wrong_holds_.switched(is_single ? std::optional(status.switches.back().second) : std::nullopt);
    if (status.switched_at) older_.forget_heard_since(Timeline::mono_time(*status.switched_at));
    seen_.switches = status.switches;
    seen_.switched_at = status.switched_second();
    followed_.reset();
  }
  status_ = status;
  // The phase is shown only once it is stored, but a switch is listed at once.
  const bool is_stored = status.active && (status.switches.empty() || status.switches.back().second == status.active);
  const auto before = std::exchange(followed_, is_stored ? status.active : std::nullopt);
  if (followed_ == before) return;
  followed_since_ = world_.now();
  objects_.assign(objects_.size(), {});
  for (Key key = 0; followed_ && key < objects_.size(); ++key) note_wanted(key, true);
}

void Witness::read(HubId hub, const Version* record) {
  records_.at(hub) = record;
  const Record read = record != nullptr ? Record::from_json(record->object) : Record{};
  if (read.claim && std::exchange(seen_.claims.at(hub), read.claim) != read.claim && read.names(hub)) {
    wrong_holds_.doubt_followed();
    for (const HubId other : world_.setup.hubs) {
      if (other != hub) wrong_holds_.doubt_standby(other);
    }
  }
  doubt_if_restored(hub);
}

// Whether the hub has been restored, or has had a new record, since an agent last knew it at rest.
bool Witness::is_newly_restored(HubId hub) const {
  const auto& rewind = world_.store(hub).rewound();
  const Version* record = world_.store(hub).latest(record_address());
  const Version* first = record != nullptr ? as_of(record, record->born) : nullptr;
  const Serial replaced = first != nullptr && first->previous != nullptr ? first->serial : 0;
  return std::max(rewind ? rewind->at : 0, replaced) > seen_.rested.at(hub);
}

// Anything that such a hub sends may give it away.
void Witness::doubt_if_restored(HubId hub) {
  if (!is_newly_restored(hub)) return;
  wrong_holds_.doubt_standby(hub);
  if (followed_.value_or(hub) != hub) return;
  wrong_holds_.doubt_followed();
  for (const HubId other : world_.setup.hubs) wrong_holds_.doubt_standby(other);
}

void Witness::listed(HubId hub, const Answer& page) {
  const auto& rewind = world_.store(hub).rewound();
  const bool went_backwards = rewind && page.revision > rewind->at && seen_.newest_source.at(hub) > rewind->to;
  if (went_backwards) losses_.restore_shown(hub, rewind->at);
  for (const Version* source : page.objects) note_version(hub, *source, page.revision);
  heard(hub, false);
}

void Witness::watched(HubId hub, const Version& source) {
  note_version(hub, source, source.serial);
  heard(hub, true);
}

// Counts only the versions from before a rewind.
void Witness::note_version(HubId hub, const Version& source, Serial shown_at) {
  const auto& rewind = world_.store(hub).rewound();
  Serial& newest = seen_.newest_source.at(hub);
  if (!rewind || shown_at < rewind->at) newest = std::max(newest, source.serial);
}

void Witness::heard(HubId hub, bool watched) {
  doubt_if_restored(hub);
  for (Key key = 0; key < objects_.size(); ++key) {
    if (hub == followed_) note_wanted(key, watched);
    if (!watched && followed_.value_or(hub) == hub) note_listed(hub, key);
  }
}

// "A followed hub had it, and then replaced or deleted it, even during a freeze."
void Witness::note_wanted(Key key, bool watched) {
  if (!caches_.has_listed_sources(*followed_)) return;
  const std::vector<Offer> offers = caches_.offers(*followed_, key);
  const bool is_plain = offers.size() == 1 && !offers[0].want.frozen;
  const auto wanted = is_plain ? std::optional(offers[0].want.as_content()) : std::nullopt;
  Object& object = objects_[key];
  const auto before = std::exchange(object.wanted, wanted);
  if (before == wanted) return;
  object.listed = watched ? 0 : world_.timeline.serial();
  if (!before || (!is_plain && !offers.empty())) return;
  // An Upsert set deletes nothing, and a hub that the worker has left only clears up.
  if (!wanted && (before->keep || has_left(*followed_, records_.at(*followed_)) ||
                  has_left(*followed_, world_.store(*followed_).latest(record_address())))) {
    return;
  }

  // Neither a change from before the switch that arrives late, nor a restore, is the followed hub's doing.
  const auto periods = history_.periods(*followed_, key);
  const auto ends_it = [&](const Period& one, const Period& next) {
    return one.asks_for(*before) && !next.asks_for(*before) && next.since_time > followed_since_;
  };
  if (std::ranges::adjacent_find(periods, ends_it) != periods.end() && !is_newly_restored(*followed_)) {
    older_.add(key, *before, Kept::in_memory);
  }
}

// The agent cannot tell what came between the worker's content and this list's, so any standby may have some of that.
void Witness::note_listed(HubId hub, Key key) {
  const auto differs = [&](const Content& content) { return content != older_.on_worker(key); };
  const std::vector<Want>& wants = history_.wants_now(hub, key);
  const bool shows_change = (wants.empty() && older_.on_worker(key)) ||
                            std::ranges::any_of(wants, differs, &Want::as_content) ||
                            std::ranges::any_of(caches_.offers(hub, key),
                                                [&](const Offer& offer) { return differs(offer.want.as_content()); });
  for (const HubId other : world_.setup.hubs) {
    if (shows_change && other != hub) older_.distrust(other, key);
  }
}

void Witness::follow() {
  const HubId hub = *status_.active;
  if (records_.at(hub) != nullptr) losses_.follow({hub, status_.switches, status_.switched_second(), records_.at(hub)});
}

Change Witness::writing(Key key, const std::optional<Content>& next) {
  follow();
  const HubId hub = *status_.active;
  Change change{.next = next,
                .left = world_.timeline.serial(),
                .objection = losses_.objection(key, next, judge_.time_followed().at(hub)),
                .replaced = older_.due_with(key, next)};
  const std::optional<Content>& on_worker = older_.on_worker(key);
  Object& object = objects_[key];
  if (on_worker && next != on_worker && next == object.wanted && wrong_holds_.has_caught_up_as_followed(key)) {
    object.slept = object.listed;
  }
  const auto replacement = wrong_holds_.writing(hub, key, next);
  if (on_worker && replacement == WrongHoldCheck::Replacement::by_edit) change.replaced.push_back(*on_worker);
  if (on_worker && next != on_worker && replacement != WrongHoldCheck::Replacement::by_switch)
    older_.doubt(key, *on_worker);
  return change;
}

void Witness::at_rest(HubId hub) {
  if (!followed_) return;
  seen_.rested.at(hub) = world_.timeline.serial();
  judge_.seen_at_rest() = seen_;
  follow();
  if (hub == followed_) return wrong_holds_.followed_at_rest(hub, status_.held_rollbacks);
  wrong_holds_.standby_at_rest(hub, *followed_);

  // "A standby had it in place of a change to the worker's object that the agent learnt of only from a list."
  for (Key key = 0; key < objects_.size(); ++key) {
    const Period& period = history_.periods(hub, key).back();
    if (period.since > objects_[key].slept || period.wants.size() != 1 || period.wants[0].frozen) continue;
    const Content content = period.wants[0].as_content();
    const bool is_known = older_.is_surely_older(key, content, world_.timeline.serial());
    if (!is_known && older_.on_worker(key) == objects_[key].wanted && objects_[key].listed == objects_[key].slept &&
        older_.on_worker(key) && content.number != older_.on_worker(key)->number) {
      older_.add(key, content, Kept::in_state);
    }
  }
}

}  // namespace hubtether::sim
