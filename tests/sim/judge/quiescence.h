// Tells, from the wire alone, when an agent has nothing left to store. Its status is then its present decision, and
// whoever takes the Lease next must know all that it knows.
#pragma once

#include "judge/exchange.h"

namespace hubtether::sim {

class Quiescence {
 public:
  void issued(const Exchange& exchange) {
    if (is_state_request(exchange)) ++state_requests_;
    if (is_state_request(exchange) && exchange.call->verb == Verb::get) electing_ = false;
    if (exchange.topic == Topic::record) electing_ = true;
  }

  void ended(const Exchange& exchange, MonoTime now) {
    const bool ok = exchange.status / 100 == 2;
    if (exchange.topic == Topic::lease && exchange.call->writes() && ok) leads_until_ = exchange.sent_at + lease_window;
    if (exchange.server == worker && exchange.status == 429) wait(now + longest_retry_after);
    if (!is_state_request(exchange)) return;
    --state_requests_;
    state_ok_ = ok || (exchange.call->verb == Verb::get && exchange.status == 404);
    if (exchange.call->writes()) wait(exchange.sent_at + unhurried_store);
  }

  void reloading(MonoTime now) { wait(now + longest_reload); }
  void pausing(MonoTime until) { wait(until + overdue_timers); }
  void stopping() { wait(MonoTime::max()); }

  bool holds(MonoTime now) const {
    return electing_ && state_ok_ && state_requests_ == 0 && now >= busy_until_ && now < leads_until_;
  }

 private:
  static constexpr Duration lease_window = 11s;
  static constexpr Duration longest_retry_after = 3s;  // with jitter; a request may wait this long to be issued
  static constexpr Duration unhurried_store = 1100ms;  // what cannot endanger a write is stored once a second
  static constexpr Duration overdue_timers = 2ms;      // after a pause they have all fired by then
  static constexpr Duration longest_reload = 3s;       // until the state is read again

  static bool is_state_request(const Exchange& exchange) {
    // The agent reads its key for hashes together with its state.
    if (exchange.server == worker && exchange.call->query.kind == &secrets) return exchange.call->verb == Verb::get;
    return exchange.topic == Topic::state && (exchange.call->verb == Verb::get || exchange.call->writes());
  }
  void wait(MonoTime until) { busy_until_ = std::max(busy_until_, until); }

  int state_requests_ = 0;
  bool state_ok_ = false, electing_ = false;
  MonoTime busy_until_, leads_until_;
};

}  // namespace hubtether::sim
