#include "worker_update.h"

#include <fmt/core.h>

#include "../mapped_secrets.h"
#include "enroll_record.h"
#include "hubtether/core/marks.h"
#include "hubtether/fleet/enrollment.h"

namespace hubtether::admin {

WorkerUpdate::WorkerUpdate(FleetSession& session, Order& order, config::Config config, Holdings holdings,
                           Delivery& delivery)
    : session_(session),
      order_(order),
      config_(std::move(config)),
      label_(session.file.enrollment_of(config_.record.name)),
      holdings_(std::move(holdings)),
      delivery_(delivery),
      generation_(reported_generation(session.roster.member(delivery.worker), order.now)),
      logins_(order.trust) {
  for (const auto& [hub, objects] : holdings_.objects) {
    if (const Json* account = newest_account(objects)) accounts_[hub] = *account;
  }
}

void WorkerUpdate::complain(std::size_t hub, const Error& why) {
  order_.errors.add(delivery_.worker, session_.hubs[hub].name() + ": " + why.message + "; run this command again");
}

void WorkerUpdate::give_up(Delivery::State state, const std::string& why) {
  delivery_.state = state;
  delivery_.problem = why;
  order_.errors.add(delivery_.worker, why);
}

fleet::AccountSpec WorkerUpdate::spec_for(std::size_t hub) const {
  fleet::AccountSpec spec = fleet::kept_spec(accounts_, hub, generation_);
  if (order_.options.token_lifetime) spec.token_lifetime = order_.options.token_lifetime;
  if (order_.options.rotate) spec.generation = delivery_.serial;
  spec.is_rotating |= order_.options.rotate;
  return spec;
}

Json WorkerUpdate::account_on(std::size_t hub) const {
  const kube::ServiceAccount account = rbac::account_for(config_, rules::Side::hub, spec_for(hub).generation);
  return rbac::manifest("v1", "ServiceAccount", account.ns, account.name);
}

Task<Result<>> WorkerUpdate::prepare(std::size_t hub, const config::Config& needs) {
  Cluster& cluster = session_.hubs[hub];
  const auto discovery = co_await cluster.discover_all(needs, rules::Side::hub);
  if (!discovery) co_return fail(discovery.error());
  const fleet::AccountSpec spec = spec_for(hub);
  const auto grants =
      grants_for(session_.file, needs, rules::Side::hub, *discovery, needs.hubs[hub].renew, spec.generation);
  const auto wanted = enrolled_manifests(needs, rules::Side::hub, grants, label_, spec);
  fleet::RightsChange change = fleet::plan_rights(holdings_.objects[hub], wanted, spec.generation);
  if (const auto widened = co_await apply_all(cluster, std::exchange(change.widen, {})); !widened) co_return widened;

  const Duration lifetime = spec.token_lifetime.value_or(default_token_lifetime);
  const auto token =
      co_await issue_token(cluster, rbac::account_for(needs, rules::Side::hub, spec.generation), lifetime);
  if (!token) co_return fail(token.error());
  logins_[hub].token = *token;
  prepared_[hub] = std::move(change);
  co_return Result<>();
}

Task<> WorkerUpdate::add_records() {
  const fleet::Member& member = session_.roster.member(delivery_.worker);
  const auto has_record = [&](std::size_t hub) { return member.records.contains(hub); };
  if (session_.file.hub_kind() == fleet::HubKind::hive || std::ranges::all_of(order_.hubs, has_record)) co_return;
  const fleet::Edits none;
  WorkerRecords records(session_, config_, none);
  records.followed = followed_by(member, config_.election_settings());
  // A record that is made without its labels and values would select the wrong bundles.
  for (const std::size_t hub : order_.hubs) {
    if (const auto read = co_await records.read(hub); !read) co_return complain(hub, read.error());
  }
  if (member.records.empty())
    co_return order_.errors.add(delivery_.worker, "no hub that is up has a record of it to copy; enroll it again");
  for (const std::size_t hub : order_.hubs) {
    if (const auto made = co_await records.enroll_on(hub); !made) complain(hub, made.error());
  }
}

Task<Result<>> WorkerUpdate::post() {
  const Serial salt = fleet::newest_key_salt(accounts_);
  const Update update = make_update(session_.file, config_, logins_, delivery_.serial, order_.keys.current, salt);
  const auto secret = update_secret(session_.file, config_.record, update,
                                    order_.keys.needed_by(session_.roster.member(delivery_.worker)), salt);
  if (!secret) co_return fail(secret.error());
  receipt_ = update.receipt;
  Result<> is_anywhere = fail("no hub has stored its update");
  for (const auto& [hub, change] : prepared_) {
    const auto stored = co_await session_.hubs[hub].apply(*secret);
    if (stored) is_anywhere = {};
    if (!stored) complain(hub, stored.error());
  }
  co_return is_anywhere;
}

Task<> WorkerUpdate::send() {
  const Serial known =
      std::max({holdings_.posted, reported_serial(session_.roster.member(delivery_.worker), order_.now),
                fleet::kept_spec(accounts_, 0, generation_).generation});
  const auto serial = fleet::next_serial(known, order_.now);
  if (!serial) co_return give_up(Delivery::State::left_out, serial.error().message);
  delivery_.serial = *serial;
  const MappedSecrets mapped = co_await with_mapped_secrets(session_, config_, kube::patient_timeout);
  for (const std::size_t hub : order_.hubs) {
    Result<> prepared = mapped.unread.contains(hub) ? fail(mapped.unread.at(hub)) : Result<>();
    if (prepared) prepared = co_await prepare(hub, mapped.config);
    if (!prepared) complain(hub, prepared.error());
  }
  holdings_.objects.clear();
  co_await add_records();  // in the namespace that its account has brought
  const auto posted = co_await post();
  if (!posted) co_return give_up(Delivery::State::left_out, posted.error().message);
  delivery_.state = Delivery::State::sent;
}

const UpdateStatus* WorkerUpdate::reported() const { return session_.roster.member(delivery_.worker).updates(); }

bool WorkerUpdate::has_answered() const {
  const UpdateStatus* status = reported();
  return status != nullptr && (status->serial >= delivery_.serial || status->refused_serial == delivery_.serial);
}

Task<Result<>> WorkerUpdate::retire(std::size_t hub) {
  const fleet::RightsChange& change = prepared_.at(hub);
  Cluster& cluster = session_.hubs[hub];
  if (const auto narrowed = co_await apply_all(cluster, change.narrow); !narrowed) co_return narrowed;
  // Only now is the newest salt known to be the worker's, and not a lie of one hub.
  if (const Serial salt = fleet::newest_key_salt(accounts_); salt != spec_for(hub).key_salt) {
    const Json note = {{"metadata", {{"annotations", {{marks::key_salt, std::to_string(salt)}}}}}};
    if (const auto merged = co_await cluster.merge(account_on(hub), note); !merged) co_return merged;
  }
  std::vector<Json> outdated = change.remove;
  // One that was made by hand has no label to be found by.
  const kube::ServiceAccount first = rbac::account_for(config_, rules::Side::hub);
  if (const fleet::AccountSpec spec = spec_for(hub); spec.is_rotating && spec.generation > 0)
    outdated.push_back(rbac::manifest("v1", "ServiceAccount", first.ns, first.name));
  co_return (co_await take_away(cluster, config_.record, std::move(outdated))).map([](std::size_t) {});
}

Task<> WorkerUpdate::finish_rotation(const std::vector<std::size_t>& retired) {
  std::vector<std::string> left;
  for (std::size_t hub = 0; hub < session_.hubs.size(); ++hub) {
    if (std::ranges::count(retired, hub) == 0) left.push_back(session_.hubs[hub].name());
  }
  if (!left.empty()) {
    delivery_.problem = "its older tokens may still work on " + join(left, ", ") + "; run `fleet update` again later";
    co_return order_.errors.add(delivery_.worker, delivery_.problem);
  }
  const Json unmark = {{"metadata", {{"labels", {{marks::rotating_label, nullptr}}}}}};
  for (const std::size_t hub : retired) {
    if (const auto merged = co_await session_.hubs[hub].merge(account_on(hub), unmark); !merged)
      complain(hub, merged.error());
  }
}

// A report proves nothing without the receipt, as whoever has stolen a token can write one.
Task<> WorkerUpdate::conclude() {
  if (delivery_.state != Delivery::State::sent) co_return;
  const bool is_rotating = spec_for(0).is_rotating;
  const std::string meanwhile = is_rotating ? "; its older tokens still work" : "";
  const UpdateStatus* status = reported();
  if (!has_answered()) {
    co_return give_up(Delivery::State::sent, "no answer; it takes the update when it is back" + meanwhile +
                                                 ". Run `fleet update` then, to take away what it no longer needs");
  }
  if (status->receipt != receipt_) {
    const bool is_refused = status->serial < delivery_.serial;
    co_return give_up(Delivery::State::refused, (is_refused ? "it refuses the update: " + status->refusal
                                                            : "it reports a later config; run this command again") +
                                                    meanwhile);
  }
  delivery_.state = Delivery::State::taken;
  std::vector<std::size_t> retired;
  for (const auto& [hub, change] : prepared_) {
    const auto done = co_await retire(hub);
    done ? retired.push_back(hub) : complain(hub, done.error());
  }
  if (is_rotating) co_await finish_rotation(retired);
}

}  // namespace hubtether::admin
