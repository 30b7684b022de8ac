// Reads one hub's record: at every poll, whenever its watch stirs, and whenever the fence asks.
//
// The watch only prompts reads. The election sees nothing but consistent reads, one at a time, so it never has to
// put two sources in order.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/kube/watch.h"
#include "hubtether/sync/gate.h"

namespace hubtether::daemon {

struct Reading {
  election::Observation observation;
  Json object;  // null unless the answer is the record
  std::optional<Error> error;
};

kube::Query query_for(const config::Record& record);
Task<Reading> read_record(kube::Client& hub, const config::Record& record, Duration timeout, Stop stop);

// Where a claim disagrees with the config about the hub that it names. `ca_of` gives a configured hub's CA bundle.
std::vector<std::string> claim_warnings(const config::Config& config, const Json& record,
                                        const std::function<std::string(std::size_t)>& ca_of);

// The first wait before a hub is listed again, which spreads a fleet's lists out.
Duration hub_retry(const config::Election& election);

// Must outlive the tasks of `parent`.
class Probe final : kube::WatchHandler {
 public:
  struct Callbacks {
    std::function<void(Reading, Duration took)> read;
    std::function<void(const election::Record&)> watched;  // every version, in order
  };

  Probe(const config::Config& config, std::size_t hub, kube::Client& client, sync::Gate& gate, Callbacks callbacks,
        net::Scope& parent);

  void read_after(Tick tick);

 private:
  Task<> poll();
  Task<Reading> read_any_address();
  bool watch_agrees() const;
  void compare_with_watch(const Reading& reading);
  void note(const Json& object, bool deleted);

  void list_started(const kube::Resource& resource) override;
  void listed(Json object) override;
  void list_finished() override;
  void changed(Json object, bool deleted) override;
  void interrupted(const Error& why) override;

  const config::Config& config_;
  std::size_t hub_;
  kube::Client& client_;
  sync::Gate& gate_;
  Callbacks callbacks_;
  net::Scope scope_;
  net::Signal wake_;

  Tick wanted_after_ = 0, last_started_ = 0;
  bool saw_complete_ = false;

  bool watching_ = false;
  std::map<std::string, std::string> watched_;  // the version of each record, by name
  std::string read_version_;                    // empty while there is no record
  election::Record read_record_;
  std::optional<Moment> watch_overdue_at_;
};

}  // namespace hubtether::daemon
