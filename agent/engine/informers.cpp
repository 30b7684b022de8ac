#include "hubtether/engine/informers.h"

namespace hubtether::engine {

std::shared_ptr<kube::Informer> Informers::get(const rules::WatchSpec& spec, std::size_t hub) {
  std::erase_if(informers_, [](const auto& each) { return each.second.expired(); });
  kube::Client& cluster = client(spec.side, hub);
  const kube::Query query{spec.api_version, spec.kind,           spec.ns,          spec.label_selector,
                          spec.name,        spec.field_selector, spec.any_spelling};
  std::weak_ptr<kube::Informer>& known = informers_[{&cluster, query}];
  if (auto informer = known.lock()) return informer;
  const Duration first_retry = spec.side == rules::Side::hub ? hub_retry_ : kube::local_retry;
  auto informer = std::make_shared<kube::Informer>(cluster, query, first_retry, scope_);
  known = informer;
  return informer;
}

}  // namespace hubtether::engine
