#include "hubtether/daemon/update_keeper.h"

#include <fmt/core.h>

#include "hubtether/state/tokens.h"

namespace hubtether::daemon {

UpdateKeeper::UpdateKeeper(kube::Client& worker, std::string ns, std::string address, const KeptUpdate& known,
                           Callbacks callbacks, Scope& parent)
    : worker_(worker),
      ns_(std::move(ns)),
      address_(std::move(address)),
      callbacks_(std::move(callbacks)),
      scope_(parent),
      newest_(known.update.worker == address_ ? known : KeptUpdate{}) {
  scope_.spawn(
      kube::watch(worker_, {"v1", "Secret", ns_, "", marks::token_secret}, *this, kube::local_retry, scope_.token()));
  scope_.spawn(keep_stored());
}

Task<Result<>> UpdateKeeper::load(Stop stop) {
  const Sequence asked = asking();
  const auto secret = co_await state::load_secret(worker_, ns_, std::move(stop));
  if (!secret) co_return fail(fmt::format("Secret {}/{} may hold an update", ns_, marks::token_secret), secret.error());
  answered(asked, marks::token_secret, *secret);
  co_return Result<>();
}

Task<Result<>> UpdateKeeper::store(KeptUpdate kept, Stop stop) {
  const Sequence asked = asking();
  const auto secret = co_await state::store_update(worker_, ns_, std::move(kept), callbacks_.holds_lease, stop);
  if (!secret) co_return fail(fmt::format("cannot store it in Secret {}/{}", ns_, marks::token_secret), secret.error());
  answered(asked, marks::token_secret, *secret);
  co_return Result<>();
}

void UpdateKeeper::updated() {
  updated_.notify();
  const KeptUpdate* stored = find(marks::token_secret);
  if (stored == nullptr || stored->update.worker != address_ || stored->update.serial <= newest_.update.serial) return;
  newest_ = *stored;
  callbacks_.changed(newest_);
}

bool UpdateKeeper::is_lost() const {
  const KeptUpdate* stored = find(marks::token_secret);
  return newest_.update.serial > 0 && (stored == nullptr || *stored != newest_);
}

Task<> UpdateKeeper::keep_stored() {
  const Stop stop = scope_.token();
  for (int failures = 0; !stop.stop_requested();) {
    if (!is_lost()) {
      failures = 0;
      co_await updated_.wait(stop);
    } else if (!callbacks_.holds_lease() || !co_await store(newest_, stop) || is_lost()) {
      co_await runtime::sleep(backoff(failures++, 100ms, 5s), stop);
    }
  }
}

}  // namespace hubtether::daemon
