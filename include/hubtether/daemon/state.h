// What the agent stores on the worker, in one ConfigMap. docs/state.md describes the format.
#pragma once

#include <deque>

#include "hubtether/election/election.h"
#include "hubtether/kube/watch.h"
#include "hubtether/sync/engine.h"

namespace hubtether::daemon {

struct Pin {
  std::string hub;
  Instant until;
};

struct Switch {
  Instant at;
  std::string from, to, reason;
};

struct State {
  static constexpr int format_version = 1;
  static constexpr std::size_t max_switches = 10;
  static constexpr std::size_t max_holds = 30'000;  // what fits into a ConfigMap, with room to spare

  struct Serving {
    std::string hub;
    rules::Inputs::Tenure tenure;
  };

  election::Memory memory;
  std::optional<Serving> serving;  // differs from the followed hub only under a pin
  std::optional<Pin> pin;
  std::optional<Instant> frozen_since;
  std::deque<Switch> switches;           // oldest first
  std::map<std::string, Json> requests;  // the outcome of each finished request, by uid
  sync::Ledger ledger;
  sync::Kinds kinds;
};

Json to_json(const Switch& change);
std::string encode(const State& state);
Result<State> decode(std::string_view stored);

class StateStore final : kube::WatchHandler {
 public:
  static constexpr const char* name = "hubtether-state";

  StateStore(kube::Client& worker, std::string ns) : worker_(worker), ns_(std::move(ns)) {}

  // Empty only if there is no such ConfigMap.
  Task<Result<State>> load(Stop stop);
  // Fails with 409 if anyone else has written since.
  Task<Result<>> save(std::string encoded, std::function<bool()> permitted, Duration timeout, Stop stop);

  // Calls `deleted` if the ConfigMap goes, so that it can be written again before a restart needs it.
  Task<> guard(std::function<void()> deleted, Stop stop);

 private:
  void listed(Json /*object*/) override {}
  void changed(Json object, bool deleted) override;

  std::function<void()> deleted_;
  kube::Client& worker_;
  std::string ns_;
  std::string version_;  // empty while there is none
};

}  // namespace hubtether::daemon
