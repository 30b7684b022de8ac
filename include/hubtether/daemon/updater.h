// Takes updates from any hub: it checks the signature, tries the update, and only then has it stored. A refused one is
// tried again for as long as it is the newest, since the cause may pass. Lasts for one session of the leader.
#pragma once

#include "hubtether/daemon/leader_session.h"
#include "hubtether/daemon/update_keeper.h"
#include "hubtether/daemon/update_trial.h"
#include "hubtether/hub/update_box.h"

namespace hubtether::daemon {

class Updater {
 public:
  // All of these must outlive it. The two configs may change beneath it.
  struct Parts {
    const config::Config &installed, &in_force;
    const HubRegistry& hubs;
    LeaderSession& session;
    UpdateKeeper& keeper;
    kube::Client& worker;
    const net::Dialer& dial;
  };
  struct Refusal {
    Serial serial = 0;
    std::string why;
    bool operator==(const Refusal&) const = default;
  };

  Updater(Parts parts, std::function<void()> refusal_changed, Scope& parent);

  void look_again();  // the phase, a verdict or the config has changed
  void stop() { scope_.stop(); }
  Task<> close() { return scope_.close(); }  // must end before this is destroyed
  const Refusal& refusal() const { return refusal_; }

 private:
  Task<> run();
  std::optional<UpdateOffer> offer() const;
  Task<Result<>> try_and_keep(UpdateOffer offer);
  void set_refusal(Refusal refusal);

  const Parts parts_;
  const std::function<void()> refusal_changed_;
  Scope scope_;
  std::deque<hub::UpdateBox> boxes_;
  std::optional<UpdateTrial> trial_;
  std::pair<Serial, Serial> on_trial_;  // the config in force then, and the update
  Refusal refusal_;
  bool has_news_ = false;
  Signal news_;
};

}  // namespace hubtether::daemon
