// All that goes through the hubs' mailboxes: requests, the list of holds, and the sources that a rescue asks for.
#pragma once

#include "hubtether/daemon/hand_in.h"
#include "hubtether/daemon/hub_requests.h"
#include "hubtether/daemon/status.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`; so must everything that it is given.
class RemoteControl {
 public:
  struct Callbacks {
    HubRequests::Callbacks requests;
    std::function<bool()> has_archive;
    std::function<void()> inbox_changed;
  };

  RemoteControl(const config::Config& config, const Elector& elector, state::State& state, engine::Engine& engine,
                Callbacks callbacks, Scope& parent);

  void wake();  // after each decision
  bool may_be_paused(std::size_t hub) const { return requests_.may_be_paused(hub); }
  void set_holds(const std::string& id, const state::HoldListing& listing);
  bool note_stored();  // call when the state is. True if there are new answers to report
  void fill(Status& status) const;

 private:
  const state::State& state_;
  std::deque<hub::Mailbox> mailboxes_;
  HubRequests requests_;
  HandIn hand_in_;
  std::string holds_id_;
  std::vector<RequestAnswer> stored_answers_;
};

}  // namespace hubtether::daemon
