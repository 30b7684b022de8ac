// Carries out the requests in the followed hub's mailbox, by the same rules as those on the worker.
//
// An answer is stored with its effect, in one write of the state, and only then reported.
#pragma once

#include <deque>

#include "hubtether/daemon/request_rules.h"
#include "hubtether/hub/mailbox.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`; so must everything that it is given.
class HubRequests {
 public:
  struct Callbacks {
    std::function<std::optional<RequestOutcome>(const Request&)> execute;  // nothing while it is too early to tell
    std::function<void(const std::string& id, const RequestOutcome&)> concluded;  // the state has changed
    std::function<Sequence(std::size_t hub)> read_record;  // asks for a read that starts after the result
  };

  HubRequests(std::deque<hub::Mailbox>& mailboxes, const Elector& elector, state::State& state, Callbacks callbacks,
              Scope& parent);

  void wake() { wake_.notify(); }
  // A worker that comes back must not write before it knows whether it has been paused.
  bool may_be_paused(std::size_t hub) const;

 private:
  Task<> run();
  Task<bool> execute_waiting(std::size_t hub);
  bool is_waiting(const hub::Request& request) const;

  std::deque<hub::Mailbox>& mailboxes_;
  const Elector& elector_;
  state::State& state_;
  const Callbacks callbacks_;
  Scope scope_;
  Signal wake_;
};

}  // namespace hubtether::daemon
