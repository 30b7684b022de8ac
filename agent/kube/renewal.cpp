#include "hubtether/kube/renewal.h"

#include <fmt/core.h>

#include "hubtether/core/log.h"

namespace hubtether::kube {
namespace {

constexpr Duration look_every = 1s;  // how soon a token that the operator replaced is noticed
constexpr Duration longest_renewal_retry = 10s;

// The new token is tried before it replaces one that works.
Task<Result<std::string>> fetch_token(Client& client, TokenClaims given, Stop stop) {
  const Call request{.method = "POST",
                     .path = service_accounts.path(given.account->ns, given.account->name, "token"),
                     .body = dump(token_request(*given.lifetime, given.bound_to)),
                     .timeout = patient_timeout};
  const auto issued = co_await client.call(request, stop);
  if (!issued) co_return fail(issued.error());
  const std::string token = text_at(*issued, "status", "token");
  const TokenClaims got = claims_of(token);
  if (got.account != given.account) co_return fail("the answer holds no token of this account");
  if (got.bound_to != given.bound_to) co_return fail("the new token is not bound as the old one is");
  const Call trial{.path = "/api", .timeout = patient_timeout, .token = token};
  const auto tried = co_await client.call(trial, stop);
  if (!tried && tried.error().status != 403) co_return fail("trying the new token", tried.error());
  co_return token;
}

Task<Result<>> renew_if_due(std::string cluster, Client& client, Stop stop) {
  Credentials& credentials = client.credentials();
  if (auto read = credentials.refresh_files(); !read) co_return read;
  const std::string given = credentials.given_token();
  TokenClaims claims = claims_of(given);
  if (!claims.account) co_return fail("`renew` is set, but the credential is not a ServiceAccount's token");
  const Renewal* in_use = credentials.renewal();
  if (!claims.lifetime || claims.is_of_pod()) co_return Result<>();
  if (in_use != nullptr && !in_use->is_due(claims, runtime::wall_time())) co_return Result<>();
  // The token in use may come from another node's file, and be bound to another object.
  if (Json bound_to = claims_of(credentials.current().token).bound_to; !bound_to.is_null())
    claims.bound_to = std::move(bound_to);

  const auto token = co_await fetch_token(client, claims, stop);
  if (!token) co_return fail("cannot renew the token", token.error());
  if (stop.stop_requested()) co_return Result<>();
  credentials.set_renewal(Renewal{*token, credentials.route().endpoint.str(), Digest::of(given), runtime::wall_time()});
  log::info(cluster + ": renewed the token, until " + format_time(claims_of(*token).expires.value_or(WallTime{})));
  co_return Result<>();
}

}  // namespace

Task<> keep_renewing(std::string cluster, Client& client, RenewalStore store, Stop stop) {
  Credentials& credentials = client.credentials();
  for (int failures = 0;;) {
    Result<> result = co_await renew_if_due(cluster, client, stop);
    if (stop.stop_requested()) break;
    const Renewal* in_use = credentials.renewal();
    if (in_use != nullptr && in_use->endpoint == credentials.route().endpoint.str() && !store.has(*in_use)) {
      const auto stored = co_await store.put(*in_use, stop);
      if (stop.stop_requested()) break;
      if (result && !stored) result = fail("a restart would lose the renewed token", stored.error());
    }
    const std::string error = result ? "" : result.error().message;
    if (!result && error != credentials.renewal_error) log::warn(fmt::format("{}: {}", cluster, error));
    credentials.renewal_error = error;
    const Duration retry = backoff(failures, look_every, longest_renewal_retry);
    failures = result ? 0 : failures + 1;
    if (!co_await runtime::sleep(result ? look_every : runtime::jitter(retry / 2, retry), stop)) break;
  }
}

}  // namespace hubtether::kube
