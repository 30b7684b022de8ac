// Tells, from the wire alone, when an agent has had time to take in all that a server has sent it.
#pragma once

#include "judge/exchange.h"

namespace hubtether::sim {

class Rest {
 public:
  void issued(const Exchange& exchange) { unanswered_.at(exchange.server) += awaits_answer(exchange) ? 1 : 0; }
  void heard(ServerId server, MonoTime now) { stir(server, now + time_to_react); }

  void ended(const Exchange& exchange, bool called_off, MonoTime now) {
    unanswered_.at(exchange.server) -= awaits_answer(exchange) ? 1 : 0;
    if (exchange.topic == Topic::lease) return;
    const bool failed = exchange.status == 0 ? !called_off : exchange.status == 429 || exchange.status >= 500;
    if (failed) stir(exchange.server, now + longest_backoff);
    if (exchange.topic != Topic::record) heard(exchange.server, now);  // a poll is no news
  }

  bool holds(ServerId server, MonoTime now) const { return unanswered_.at(server) == 0 && now >= from_.at(server); }

 private:
  static constexpr Duration time_to_react = 900ms, longest_backoff = 10s;

  static bool awaits_answer(const Exchange& exchange) {
    return exchange.call->verb != Verb::watch && exchange.topic != Topic::lease;
  }
  void stir(ServerId server, MonoTime until) { from_.at(server) = std::max(from_.at(server), until); }

  std::array<int, server_count> unanswered_{};
  std::array<MonoTime, server_count> from_{};
};

}  // namespace hubtether::sim
