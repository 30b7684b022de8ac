#include "judge/losses.h"

namespace hubtether::sim {
namespace {

std::optional<Claim> own_claim(HubId hub, const Version* record) {
  if (record == nullptr || !record->exists) return std::nullopt;
  const Record read = Record::from_json(record->object);
  return read.names(hub) ? read.claim : std::nullopt;
}

// The hub's last change before that second.
Serial revision_before(const Store& store, std::int64_t second) {
  const auto second_of = [](const Version& version) { return Timeline::wall_time(version.stored_at).seconds; };
  const auto later = std::ranges::lower_bound(store.history(), second, {}, second_of);
  return later == store.history().begin() ? 0 : std::prev(later)->serial;
}

}  // namespace

void LossCheck::follow(const Term& term) {
  const auto before = std::exchange(term_, term);
  const auto same_switch = [&] { return before->switches == term.switches && before->switched_at == term.switched_at; };
  if (term.switched_at && (!before || !same_switch())) {
    Serial since = 0;
    for (ServerId server = 0; server < server_count; ++server) {
      since = std::max(since, revision_before(world_.store(server), *term.switched_at));
    }
    start_afresh(since, true);
    claim_.reset();
  } else if (before && before->record == term.record) {
    return;
  } else if (before && before->record->born != term.record->born) {
    start_afresh(term.record->born, false);
  }

  const auto claim = own_claim(term.hub, term.record);
  if (claim && claim_ && claim != claim_) {
    const Version* first = term.record;
    for (const Version* each = first; each != nullptr && each->born == first->born; each = each->previous) {
      if (own_claim(term.hub, each).value_or(*claim) != claim) break;  // it may vanish for a while
      if (own_claim(term.hub, each)) first = each;
    }
    start_afresh(first->serial, false);
  }
  if (claim) claim_ = claim;
}

void LossCheck::start_afresh(Serial since, bool is_switch) {
  since_ = std::max(since_, since);
  noticed_ = world_.timeline.serial();
  world_.timeline.say("judge", "every hub starts afresh");
  began_with_switch_ = is_switch;
}

void LossCheck::state_lost() {
  term_.reset();
  claim_.reset();
  start_afresh(world_.timeline.serial(), false);
}

void LossCheck::restore_shown(HubId hub, Serial restored) {
  if (std::exchange(restored_.at(hub), restored) != restored && term_ && term_->hub == hub)
    start_afresh(restored, false);
}

void LossCheck::written(Key key, Serial left) { written_[key] = left; }

// "Once it wants what the worker has, or wants something that is not older."
bool LossCheck::has_caught_up(Key key) const {
  if (const auto write = written_.find(key); write != written_.end() && write->second > noticed_) return true;
  const Serial since = afresh_at();
  const auto is_level_at = [&](Serial moment) {
    const Serial when = std::max(moment, since);
    const auto& on_worker = older_.stints(key, when).front().content;
    const std::vector<Want>& wants = history_.wants_at(term_->hub, key, when);
    const auto will_do = [&](const Content& content) {
      return content == on_worker || !older_.is_surely_older(key, content, when);
    };
    return wants.empty() ? !on_worker : std::ranges::any_of(wants, will_do, &Want::as_content);
  };
  return std::ranges::any_of(history_.periods(term_->hub, key, since), is_level_at, &Period::since) ||
         std::ranges::any_of(older_.stints(key, since), is_level_at, &Stint::since) ||
         (began_with_switch_ && caught_up_as_standby(key));
}

// "Only by wanting what the worker has, and not if the object has had that content before."
bool LossCheck::caught_up_as_standby(Key key) const {
  const auto periods = history_.periods(term_->hub, key, restored_.at(term_->hub));
  return std::ranges::any_of(older_.stints(key, since_), [&](const Stint& stint) {
    const auto asks_for_it = [&](const Period& period) { return period.asks_for(*stint.content); };
    return stint.content && !stint.had_before && std::ranges::any_of(periods, asks_for_it);
  });
}

// An approval is for one change, to what some hub had wanted by then.
bool LossCheck::is_approved(Key key, const std::optional<Content>& next) const {
  return std::ranges::any_of(world_.requests(), [&](const Version* version) {
    const Request request = Request::from_json(version->object);
    const bool is_spent = request.answered && (!request.executed || version->serial < older_.stints(key).back().since);
    const auto is_named = [&](const Hold& hold) { return hold.key == key && hold.prunes == !next; };
    const auto had_wanted_it = [&](HubId hub) {
      return history_.first_offer(hub, key, next->number).value_or(version->born) < version->born;
    };
    return !is_spent && std::ranges::any_of(request.holds, is_named) &&
           (!next || std::ranges::any_of(world_.setup.hubs, had_wanted_it));
  });
}

std::optional<std::string> LossCheck::objection(Key key, const std::optional<Content>& next,
                                                Duration followed_for) const {
  const std::optional<Content>& on_worker = older_.on_worker(key);
  if (next == on_worker || (next && !older_.is_surely_older(key, *next, world_.timeline.serial()))) return std::nullopt;
  if (has_caught_up(key)) {
    if (next && term_->switched_at) world_.outcome.count(Event::revert_obeyed);
  } else if (is_approved(key, next)) {
    world_.outcome.count(Event::rollback_after_approval);
  } else if (world_.setup.rollback_hold && followed_for >= *world_.setup.rollback_hold) {
    world_.outcome.count(Event::rollback_after_hold);
  } else {
    const std::string loss = !next       ? sentence("was pruned at ", *on_worker)
                             : on_worker ? sentence("went back from ", *on_worker, " to ", *next)
                                         : sentence("was created again as ", *next);
    return sentence("object ", key, ' ', loss, ", though ", server_name(term_->hub), " has not caught up on it");
  }
  return std::nullopt;
}

}  // namespace hubtether::sim
