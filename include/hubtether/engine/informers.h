// The informers that all rules share: one for each cluster and query, for as long as anyone uses it.
#pragma once

#include <map>

#include "hubtether/kube/informer.h"
#include "hubtether/rules/rule.h"

namespace hubtether::engine {

class Informers {
 public:
  // `hub_retry` is the first wait before a hub is listed again.
  // `restored` is called when a hub turns out to have been restored from a backup.
  Informers(kube::Client& worker, std::vector<kube::Client*> hubs, Duration hub_retry,
            std::function<void(std::size_t hub)> restored, Scope& scope);

  // `hub` is ignored for the worker's side.
  kube::Client& client(rules::Side side, std::size_t hub) const {
    return side == rules::Side::hub ? *hubs_[hub] : worker_;
  }
  std::shared_ptr<kube::Informer> get(const rules::WatchSpec& spec, std::size_t hub);

  const kube::HighWaters& high_waters(std::size_t hub) const { return high_waters_[hub]; }
  void set_high_waters(std::size_t hub, const kube::HighWaters& stored);  // before any list has begun
  void note_record(std::size_t hub, const Json& record);                  // as it has just been read

 private:
  void note_restore(std::size_t hub);

  kube::Client& worker_;
  std::vector<kube::Client*> hubs_;
  Duration hub_retry_;
  std::function<void(std::size_t)> restored_;
  std::vector<kube::HighWaters> high_waters_;  // by hub
  Scope& scope_;
  std::map<std::pair<const kube::Client*, kube::Query>, std::weak_ptr<kube::Informer>> informers_;
};

}  // namespace hubtether::engine
