// Watches the Secret in which one hub has this worker's update.
#pragma once

#include "hubtether/core/mailbox.h"
#include "hubtether/hub/signed_update.h"
#include "hubtether/kube/cache.h"

namespace hubtether::hub {

// Must outlive the tasks of `parent`.
class UpdateBox final : kube::Cache<std::vector<SignedUpdate>> {
 public:
  UpdateBox(const kube::Query& record, kube::Client& client, Duration first_retry, std::function<void()> changed,
            Scope& parent)
      : changed_(std::move(changed)), scope_(parent) {
    const kube::Query secret{"v1", "Secret", mailbox::namespace_beside(record.ns), "", mailbox::update_of(record.name)};
    scope_.spawn(kube::watch(client, secret, *this, first_retry, scope_.token()));
  }

  std::vector<SignedUpdate> copies() const {
    return objects().empty() ? std::vector<SignedUpdate>() : objects().begin()->second;
  }

 private:
  std::vector<SignedUpdate> convert(const Json& secret) override { return updates_in(secret); }
  void updated() override { changed_(); }

  const std::function<void()> changed_;
  Scope scope_;
};

}  // namespace hubtether::hub
