#include "judge/exchange.h"

namespace hubtether::sim {
namespace {

Topic topic_of_config_maps(ServerId server, const Query& query) {
  if (query.ns == agent_namespace) return query.name == state_name ? Topic::state : Topic::requests;
  if (query.ns != source_namespace(server)) return Topic::copies;
  for (const Topic feed : {Topic::red, Topic::blue, Topic::up}) {
    if (query.selector == selector_of(rule_of(feed))) return feed;
  }
  return Topic::other;
}

Topic topic_of(ServerId server, const Call& call) {
  const Kind* kind = call.query.kind;
  if (call.verb == Verb::list && call.metadata_only) return Topic::other;  // a proof fills no cache
  if (call.query.ns == bundle_namespace) return Topic::bundles;
  if (kind == &config_maps) return topic_of_config_maps(server, call.query);
  if (kind == &sync_sets) return Topic::sets;
  if (kind == &selector_sync_sets) return Topic::selector_sets;
  if (kind == &leases) return Topic::lease;
  return call.api_version == clusters.api_version ? Topic::record : Topic::other;  // with the discovery of its kind
}

}  // namespace

Exchange::Exchange(ServerId to, std::shared_ptr<const Call> request)
    : server(to), call(std::move(request)), topic(topic_of(server, *call)) {}

}  // namespace hubtether::sim
