#include "judge/caches.h"

namespace hubtether::sim {

void Caches::expect_first_lists() {
  for (auto& of_server : collections_) {
    for (Collection& cached : of_server) {
      cached.listed = false;
      cached.sources.clear();
    }
  }
  wanted_.clear();
}

void Caches::answered(const Exchange& exchange, const Answer& answer) {
  if (!answer.ok()) return;
  Collection& cached = collection(exchange.server, exchange.topic);
  if (exchange.call->verb == Verb::watch) {
    ++cached.open_watches;
    if (is_feed(exchange.topic) && !cached.just_listed) world_.outcome.count(Event::watch_resumed);
    cached.just_listed = false;
  } else if (exchange.call->verb == Verb::list && is_feed(exchange.topic)) {
    if (!cached.listed) cached.unwatched_since = world_.now();  // a first list may be long, and is no outage
    if (!exchange.call->is_later_page()) cached.pages.clear();
    for (const Version* source : answer.objects) cached.pages[source->address.name] = source;
    if (!answer.has_more_pages) finish_list(exchange.server, exchange.topic);
  }
}

void Caches::finish_list(ServerId server, Topic feed) {
  Collection& cached = collection(server, feed);
  for (const auto& [name, source] : cached.pages) replace(server, feed, cached.sources[name], source, false);
  for (const auto& [name, source] : cached.sources) {
    if (!cached.pages.contains(name)) replace(server, feed, source, nullptr, false);
  }
  cached.sources = std::exchange(cached.pages, {});
  cached.listed = cached.just_listed = true;
}

void Caches::notified(const Exchange& exchange, const Version& change) {
  if (!is_feed(exchange.topic)) return;
  const Version*& cached = collection(exchange.server, exchange.topic).sources[change.address.name];
  replace(exchange.server, exchange.topic, cached, &change, true);
  cached = &change;
}

void Caches::ended(const Exchange& exchange) {
  if (exchange.call->verb != Verb::watch || exchange.status != 200) return;
  Collection& cached = collection(exchange.server, exchange.topic);
  --cached.open_watches;
  cached.unwatched_since = world_.now();
}

void Caches::replace(ServerId server, Topic feed, const Version* before, const Version* after, bool watched) {
  Serial& heard_until = collection(server, feed).heard_until;
  if (after != nullptr) heard_until = std::max(heard_until, after->serial);
  for (const Want& want : history_.wants(after)) {
    if (want.feed != feed) continue;
    Wanted& wanted = wanted_[{server, want.key}];
    if (wanted.sources++ == 0) wanted.since = world_.now();
  }
  for (const Want& want : history_.wants(before)) {
    Wanted& wanted = wanted_[{server, want.key}];
    if (want.feed != feed || --wanted.sources > 0) continue;
    const bool relocated = want.frozen && after != nullptr && !after->exists;
    // The agent cannot take an object for a set's if it leaves in the burst that brought it, or before the first lists.
    const bool was_the_sets = wanted.since < world_.now() && collection(server, Topic::sets).listed &&
                              collection(server, Topic::selector_sets).listed;
    const bool disowns = relocated || (want.upsert && was_the_sets);
    const bool fleeting = rule_of(feed) == Rule::sets && wanted.since == world_.now();
    departures_[{server, want.key}] = {after, world_.timeline.serial(), world_.now(), watched, disowns, fleeting};
  }
}

bool Caches::wants(ServerId server, Key key) const {
  const auto found = wanted_.find({server, key});
  return found != wanted_.end() && found->second.sources > 0;
}

std::vector<Offer> Caches::offers(ServerId server, Key key) const {
  std::vector<Offer> found;
  for (const Topic feed : all_feeds) {
    for (const auto& [name, source] : collection(server, feed).sources) {
      if (const Want* want = history_.want(source, feed, key)) found.push_back({source, *want});
    }
  }
  return found;
}

bool Caches::has_heard_of(ServerId server, const Version& source, Key key) const {
  const Topic feed = std::ranges::find(history_.wants(&source), key, &Want::key)->feed;
  return history_.first_to_want(source, feed, key).serial <= collection(server, feed).heard_until;
}

const Departure* Caches::departure(ServerId server, Key key) const {
  const auto found = departures_.find({server, key});
  return found != departures_.end() ? &found->second : nullptr;
}

MonoTime Caches::unwatched_since(ServerId server) const {
  MonoTime since = MonoTime::max();
  for (const Topic feed : all_feeds) {
    const bool is_read = (feed == Topic::up) == (server == worker) && world_.setup.has(rule_of(feed));
    const Collection& cached = collection(server, feed);
    if (is_read && (!cached.listed || cached.open_watches == 0)) since = std::min(since, cached.unwatched_since);
  }
  return since;
}

}  // namespace hubtether::sim
