// The informers that all rules share: one for each cluster and query, for as long as anyone uses it.
#pragma once

#include <map>

#include "hubtether/kube/informer.h"
#include "hubtether/rules/rule.h"

namespace hubtether::engine {

class Informers {
 public:
  // `hub_retry` is the first wait before a hub is listed again.
  Informers(kube::Client& worker, std::vector<kube::Client*> hubs, Duration hub_retry, Scope& scope)
      : worker_(worker), hubs_(std::move(hubs)), hub_retry_(hub_retry), scope_(scope) {}

  // `hub` is ignored for the worker's side.
  kube::Client& client(rules::Side side, std::size_t hub) const {
    return side == rules::Side::hub ? *hubs_[hub] : worker_;
  }
  std::shared_ptr<kube::Informer> get(const rules::WatchSpec& spec, std::size_t hub);

 private:
  kube::Client& worker_;
  std::vector<kube::Client*> hubs_;
  Duration hub_retry_;
  Scope& scope_;
  std::map<std::pair<const kube::Client*, kube::Query>, std::weak_ptr<kube::Informer>> informers_;
};

}  // namespace hubtether::engine
