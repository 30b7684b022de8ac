#include "hubtether/kube/token.h"

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::kube {
namespace {

constexpr Duration shortest_lifetime = 10min;  // that an API server accepts

Json payload_of(const std::string& token) {
  const auto parts = split(token, '.');
  if (parts.size() != 3) return nullptr;
  std::string payload(parts[1]);
  std::ranges::replace(payload, '-', '+');
  std::ranges::replace(payload, '_', '/');
  payload.resize((payload.size() + 3) / 4 * 4, '=');
  return parse_json(base64_decode(payload).value_or("")).value_or(Json());
}

std::optional<WallTime> numeric_date(const Json& value) {
  constexpr std::int64_t year_10000 = 253'402'300'800;
  const std::int64_t seconds = integer(value);
  return seconds > 0 && seconds < year_10000 ? std::optional(WallTime{seconds}) : std::nullopt;
}

}  // namespace

std::optional<ServiceAccount> account_of_user(std::string_view user) {
  const auto parts = split(user, ':');
  if (parts.size() != 4 || parts[0] != "system" || parts[1] != "serviceaccount") return std::nullopt;
  return ServiceAccount{std::string(parts[2]), std::string(parts[3])};
}

TokenClaims claims_of(const std::string& token) {
  const Json payload = payload_of(token);
  TokenClaims claims{.account = account_of_user(text_at(payload, "sub")), .expires = numeric_date(at(payload, "exp"))};
  if (const auto issued = numeric_date(at(payload, "iat")); issued && claims.expires)
    claims.lifetime = *claims.expires - *issued;
  for (const char* kind : {"Node", "Secret", "Pod"}) {  // a pod's token names its node too
    const Json& object = member(at(payload, "kubernetes.io"), lowercase(kind));
    if (!object.is_object()) continue;
    claims.bound_to = {
        {"apiVersion", "v1"}, {"kind", kind}, {"name", text_at(object, "name")}, {"uid", text_at(object, "uid")}};
  }
  return claims;
}

Json token_request(Duration lifetime, const Json& bound_to) {
  return {{"apiVersion", "authentication.k8s.io/v1"},
          {"kind", "TokenRequest"},
          {"spec", {{"expirationSeconds", std::max(lifetime, shortest_lifetime) / 1s}, {"boundObjectRef", bound_to}}}};
}

// A date far ahead means that the clock was set back, and then the token's age is unknown.
bool Renewal::is_due(const TokenClaims& given, WallTime now) const {
  const TokenClaims claims = claims_of(token);
  if (claims.bound_to.is_null() && !given.bound_to.is_null()) return true;
  return claims.lifetime && std::chrono::abs(now - at) >= *claims.lifetime / 2;
}

RenewalUse use_of(const Renewal& renewal, const std::string& given, const std::string& endpoint, WallTime now) {
  const TokenClaims claims = claims_of(given);
  const bool has_expired = claims.expires && *claims.expires <= now;
  if (claims.is_of_pod() && !has_expired) return RenewalUse::never;
  if (renewal.origin == Digest::of(given)) return RenewalUse::first;
  if (renewal.endpoint != endpoint || !claims.account || claims.account != claims_of(renewal.token).account)
    return RenewalUse::never;
  return has_expired ? RenewalUse::first : RenewalUse::as_fallback;
}

}  // namespace hubtether::kube
