#include "judge/applies.h"

namespace hubtether::sim {

Serial ApplyCheck::check(const Write& write, const Exchange& exchange) const {
  const Json& manifest = exchange.call->body;
  const ServerId sources = world_.setup.source_server(write.key, write.hub);
  const Content content = Copy::from_json(manifest).as_content();
  const Serial offered = history_.first_offer(sources, write.key, content.number).value_or(0);
  world_.outcome.require(offered != 0, Invariant::phase, "object ", write.key, " was written as ", content, ", which ",
                         server_name(sources), " has never had, or only while that source was frozen");

  const auto last = applied_.find({exchange.server, write.key});
  if (last == applied_.end() || Copy::from_json(last->second->object).as_content() != content) return offered;
  const Version* drift = world_.store(exchange.server).latest(exchange.call->query);
  if (drift == last->second) return offered;
  while (drift->previous != last->second) drift = drift->previous;
  world_.outcome.count(Event::repair);
  return std::max(offered, drift->serial);
}

Serial ApplyCheck::sent(const Exchange& exchange) {
  const std::pair object{exchange.server, key_of(exchange.call->query)};
  const Version* live = world_.store(exchange.server).find(exchange.call->query);
  applied_.erase(object);
  if (exchange.call->verb != Verb::apply && is_agents(exchange.server, live)) unanswered_[object] = live->born;
  return unanswered_[object];
}

void ApplyCheck::succeeded(const Exchange& exchange, const Version& stored) {
  const std::pair object{exchange.server, key_of(stored.address)};
  unanswered_.erase(object);
  if (exchange.call->verb == Verb::apply) applied_[object] = &stored;
}

}  // namespace hubtether::sim
