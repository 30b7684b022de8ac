#include "hubtether/engine/informers.h"

namespace hubtether::engine {

Informers::Informers(kube::Client& worker, std::vector<kube::Client*> hubs, Duration hub_retry,
                     std::function<void(std::size_t)> restored, Scope& scope)
    : worker_(worker),
      hubs_(std::move(hubs)),
      hub_retry_(hub_retry),
      restored_(std::move(restored)),
      high_waters_(hubs_.size()),
      scope_(scope) {}

void Informers::set_high_waters(std::size_t hub, const kube::HighWaters& stored) {
  for (const auto& [kind, high_water] : stored) high_waters_[hub][kind] = high_water;  // informers point to these
}

void Informers::note_restore(std::size_t hub) {
  for (auto& [kind, high_water] : high_waters_[hub]) high_water = {};
  restored_(hub);
}

// A tool that restores objects through the API gives them new uids.
void Informers::note_record(std::size_t hub, const Json& record) {
  kube::HighWater& known = high_waters_[hub]["record"];
  if (!known.uid.empty() && (known.uid != uid_of(record) || is_later(known.version, version_of(record))))
    note_restore(hub);
  known = {uid_of(record), version_of(record)};
}

std::shared_ptr<kube::Informer> Informers::get(const rules::WatchSpec& spec, std::size_t hub) {
  std::erase_if(informers_, [](const auto& each) { return each.second.expired(); });
  kube::Client& cluster = client(spec.side, hub);
  const kube::Query query{spec.api_version, spec.kind,           spec.ns,          spec.label_selector,
                          spec.name,        spec.field_selector, spec.any_spelling};
  std::weak_ptr<kube::Informer>& known = informers_[{&cluster, query}];
  if (auto informer = known.lock()) return informer;
  const Duration first_retry = spec.side == rules::Side::hub ? hub_retry_ : kube::local_retry;
  auto informer = std::make_shared<kube::Informer>(cluster, query, first_retry, scope_);
  if (spec.side == rules::Side::hub)
    informer->watch_for_restores(high_waters_[hub][spec.api_version + " " + spec.kind],
                                 [this, hub] { note_restore(hub); });
  known = informer;
  return informer;
}

}  // namespace hubtether::engine
