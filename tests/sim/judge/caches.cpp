#include "judge/caches.h"

namespace hubtether::sim {
namespace {

bool is_cached(const Exchange& exchange) {
  const Verb verb = exchange.call->verb;
  return (is_feed(exchange.topic) || exchange.topic == Topic::copies) && (verb == Verb::list || verb == Verb::watch);
}

}  // namespace

void Caches::expect_first_lists() {
  for (auto& of_server : collections_) {
    for (Collection& cached : of_server) {
      cached.listed = false;
      cached.sources.clear();
    }
  }
  wanted_.clear();
}

Caches::Collection& Caches::collection(const Exchange& exchange) {
  if (is_feed(exchange.topic)) return collection(exchange.server, exchange.topic);
  return copies_.at(exchange.server)[exchange.call->query.ns + ' ' + exchange.call->query.selector];
}

void Caches::answered(const Exchange& exchange, const Answer& answer) {
  if (!answer.ok() || !is_cached(exchange)) return;
  Collection& cached = collection(exchange);
  if (exchange.call->verb == Verb::watch) {
    ++cached.open_watches;
    if (is_feed(exchange.topic) && !cached.just_listed) world_.outcome.count(Event::watch_resumed);
    cached.just_listed = false;
  } else if (exchange.call->verb == Verb::list) {
    cached.query = exchange.call->query;
    if (!cached.listed) cached.unwatched_since = world_.now();  // a first list may be long, and is no outage
    if (!exchange.call->is_later_page()) cached.pages.clear();
    for (const Version* source : answer.objects) cached.pages[source->address.name] = source;
    if (!answer.has_more_pages) finish_list(exchange);
  }
}

void Caches::finish_list(const Exchange& exchange) {
  const ServerId server = exchange.server;
  const Topic feed = exchange.topic;
  Collection& cached = collection(exchange);
  for (const auto& [name, source] : cached.pages) replace(server, feed, cached.sources[name], source, false);
  for (const auto& [name, source] : cached.sources) {
    if (!cached.pages.contains(name)) replace(server, feed, source, nullptr, false);
  }
  cached.sources = std::exchange(cached.pages, {});
  cached.listed = cached.just_listed = true;
}

void Caches::notified(const Exchange& exchange, const Version& change) {
  if (!is_cached(exchange)) return;
  const Version*& cached = collection(exchange).sources[change.address.name];
  replace(exchange.server, exchange.topic, cached, &change, true);
  cached = &change;
}

void Caches::ended(const Exchange& exchange) {
  if (exchange.call->verb != Verb::watch || exchange.status != 200 || !is_cached(exchange)) return;
  Collection& cached = collection(exchange);
  --cached.open_watches;
  cached.unwatched_since = world_.now();
}

void Caches::replace(ServerId server, Topic feed, const Version* before, const Version* after, bool watched) {
  if (!is_feed(feed)) return;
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
    const bool fleeting = reads_sets(rule_of(feed)) && wanted.since == world_.now();
    const bool with_its_bundle = feed == Topic::bundles && history_.wants(after).empty();
    departures_[{server, want.key}] = {after,    world_.timeline.serial(), world_.now(), watched, disowns,
                                       fleeting, with_its_bundle};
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

std::vector<const Version*> Caches::sources(ServerId server, Topic feed) const {
  const Collection& cached = collection(server, feed);
  std::vector<const Version*> found;
  for (const auto& [name, source] : cached.sources) {
    if (cached.query.matches(source)) found.push_back(source);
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

bool Caches::is_current(ServerId server, const Collection& cached) const {
  if (!cached.listed || cached.open_watches == 0) return false;
  const Store& store = world_.store(server);
  const std::vector<const Version*> stored = store.list(cached.query, store.revision());
  const auto is_there = [&](const auto& named) { return cached.query.matches(named.second); };
  const auto is_known = [&](const Version* version) {
    const auto found = cached.sources.find(version->address.name);
    return found != cached.sources.end() && is_there(*found) &&
           (found->second == version || found->second->object == version->object);  // a rewind stores it again
  };
  return std::ranges::count_if(cached.sources, is_there) == std::ssize(stored) && std::ranges::all_of(stored, is_known);
}

bool Caches::is_current(ServerId server) const {
  const auto lags = [&](const auto& copies) {
    return copies.second.open_watches > 0 && !is_current(worker, copies.second);
  };
  if (server == worker) return watches_copies(worker) && std::ranges::none_of(copies_.at(worker), lags);
  return std::ranges::all_of(
      all_feeds, [&](Topic feed) { return !is_read(server, feed) || is_current(server, collection(server, feed)); });
}

bool Caches::watches_copies(ServerId server) const {
  return std::ranges::any_of(copies_.at(server), [](const auto& copies) { return copies.second.open_watches > 0; });
}

bool Caches::has_listed_sources(HubId hub) const {
  return std::ranges::all_of(all_feeds,
                             [&](Topic feed) { return !is_read(hub, feed) || collection(hub, feed).listed; });
}

bool Caches::is_read(ServerId server, Topic feed) const {
  return (feed == Topic::up) == (server == worker) && world_.setup.has(rule_of(feed));
}

MonoTime Caches::unwatched_since(ServerId server) const {
  MonoTime since = MonoTime::max();
  for (const Topic feed : all_feeds) {
    const Collection& cached = collection(server, feed);
    if (is_read(server, feed) && (!cached.listed || cached.open_watches == 0))
      since = std::min(since, cached.unwatched_since);
  }
  return since;
}

}  // namespace hubtether::sim
