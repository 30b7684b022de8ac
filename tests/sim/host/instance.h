// One instance of the real agent in a simulated process. Destroying it is `kill -9`.
#pragma once

#include <memory>

#include "host/network.h"
#include "judge/judge.h"
#include "judge/shown_status.h"

namespace hubtether::sim {

// What a reload may change in the config. The rest follows from the Setup.
struct Settings {
  ByHub<std::string> hub_names{server_name(0), server_name(1), server_name(2)};
  int concurrency = 8;
  Duration extra_hold{};
};

class Instance {
 public:
  // `links` and `settings` must outlive it.
  Instance(World& world, Network& network, Judge& judge, const Links& links, const Settings& settings, Writer number);
  ~Instance();

  Writer number() const;
  const std::string& name() const;
  ShownStatus status();

  void terminate();  // SIGTERM
  void reload();     // SIGHUP: reads the settings again
  void pause_until(MonoTime when);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hubtether::sim
