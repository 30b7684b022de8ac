#include "hubtether/daemon/remote_control.h"

#include "hubtether/core/mailbox.h"
#include "hubtether/hub/monitor.h"
#include "hubtether/hub/report.h"

namespace hubtether::daemon {

RemoteControl::RemoteControl(const config::Config& config, const Elector& elector, state::State& state,
                             engine::Engine& engine, Callbacks callbacks, Scope& parent)
    : state_(state),
      requests_(mailboxes_, elector, state, std::move(callbacks.requests), parent),
      hand_in_(mailboxes_, elector, engine, std::move(callbacks.has_archive), parent) {
  const hub::Mailbox::Settings settings{mailbox::namespace_beside(config.record.ns), config.record.name,
                                        hub::first_retry(config.election.poll_interval)};
  for (std::size_t hub = 0; hub < config.hubs.size(); ++hub)
    mailboxes_.emplace_back(settings, engine.informers().client(rules::Side::hub, hub), callbacks.inbox_changed,
                            parent);
  note_stored();
}

void RemoteControl::wake() {
  requests_.wake();
  hand_in_.wake();
}

void RemoteControl::set_holds(const std::string& id, const state::HoldListing& listing) {
  holds_id_ = id;
  const auto encoded = std::make_shared<const std::string>(id.empty() ? "" : encode(listing, mailbox::room_for_holds));
  for (hub::Mailbox& mailbox : mailboxes_) mailbox.set_holds(id, encoded);
}

bool RemoteControl::note_stored() {
  const auto newest = state_.answers | std::views::reverse | std::views::take(hub::max_answers);
  if (std::ranges::equal(newest, stored_answers_)) return false;
  stored_answers_.clear();
  std::ranges::copy(newest, std::back_inserter(stored_answers_));
  return true;
}

void RemoteControl::fill(Status& status) const {
  status.holds_id = holds_id_;
  status.answers = stored_answers_;
  for (std::size_t hub = 0; hub < mailboxes_.size(); ++hub) status.hubs[hub].mailbox_error = mailboxes_[hub].error();
}

}  // namespace hubtether::daemon
