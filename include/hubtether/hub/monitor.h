// Reads one hub's record: at every poll, whenever its watch shows a change, and whenever the fence asks.
//
// The watch only prompts reads. The election sees nothing but consistent reads, one at a time, so it never has to
// put two sources in order.
#pragma once

#include "hubtether/hub/record.h"
#include "hubtether/kube/watcher.h"

namespace hubtether::hub {

// The first wait before a hub is listed again, which spreads a fleet's lists out.
Duration first_retry(Duration poll_interval);

// Must outlive the tasks of `parent`.
class HubMonitor final : kube::WatchHandler {
 public:
  struct Settings {
    kube::Query record;
    Duration poll_interval, timeout;
  };
  struct Callbacks {
    std::function<Sequence()> next_sequence;
    std::function<void(Reading, Duration took)> read;
    std::function<void(const election::Record&)> watched;  // every version, in order
    std::function<void()> outdated;  // the watch shows a change since the last read that could change the decision
  };

  HubMonitor(Settings settings, kube::Client& client, Callbacks callbacks, Scope& parent);

  // Makes sure of a read that starts after `sequence`.
  void read_after(Sequence sequence);

 private:
  Task<> poll();
  Task<Reading> read_any_address();
  Task<> wait_until(MonoTime next_poll);
  void read_now() { read_after(callbacks_.next_sequence()); }
  bool watch_agrees() const;
  void compare_with_watch(const Reading& reading);
  void note(const Json& object, bool deleted);

  void list_started(const kube::Resource& /*resource*/) override { watched_.clear(); }
  void listed(Json object) override { note(object, false); }
  void list_finished(const std::string& version) override;
  void changed(Json object, bool deleted) override;
  void interrupted(const Error& why) override;

  const Settings settings_;
  kube::Client& client_;
  Callbacks callbacks_;
  Scope scope_;
  Signal wake_;

  Sequence wanted_after_ = 0, last_started_ = 0;
  bool saw_complete_ = false;

  bool watching_ = false;
  std::map<std::string, std::string> watched_;  // the version of each record, by name
  std::string read_version_;                    // empty while there is no record
  election::Record read_record_;
  std::optional<MonoTime> watch_overdue_at_;
};

}  // namespace hubtether::hub
