// This worker's objects in the mailbox of one hub: it watches the requests, and keeps the list of holds there.
#pragma once

#include "hubtether/hub/requests.h"
#include "hubtether/kube/cache.h"

namespace hubtether::hub {

// Must outlive the tasks of `parent`.
class Mailbox final : kube::Cache<std::vector<Request>> {
 public:
  struct Settings {
    std::string ns, worker;
    Duration first_retry;
  };

  // `changed` is called when the requests may have.
  Mailbox(Settings settings, kube::Client& client, std::function<void()> changed, Scope& parent);

  const std::vector<Request>& requests() const;
  bool has_tried() const { return has_tried_; }
  const std::string& error() const { return inbox_error_.empty() ? holds_error_ : inbox_error_; }

  // Brings requests() up to date by a consistent read, and gives the hub's time.
  Task<Result<WallTime>> read_inbox(Stop stop);

  // `id` is empty if nothing is held.
  void set_holds(std::string id, std::shared_ptr<const std::string> listing);

  Task<Result<>> hand_in(HandInPart part, Stop stop);
  Task<Result<>> remove_outbox(Stop stop);

 private:
  Task<> keep_holds();
  Task<Result<>> write_holds();

  std::vector<Request> convert(const Json& inbox) override { return requests_in(inbox); }
  void updated() override { changed_(); }
  void synced() override;
  void interrupted(const Error& why) override;

  const Settings settings_;
  kube::Client& client_;
  const std::function<void()> changed_;
  Scope scope_;
  bool has_tried_ = false;
  std::string inbox_error_, holds_error_;
  std::string holds_id_, written_id_;
  std::shared_ptr<const std::string> listing_;
  Signal holds_changed_;
};

}  // namespace hubtether::hub
