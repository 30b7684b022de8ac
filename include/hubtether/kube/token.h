// A ServiceAccount token's claims, and when a renewed token is used in its place. Pure.
#pragma once

#include <optional>
#include <string>

#include "hubtether/core/digest.h"
#include "hubtether/core/json.h"
#include "hubtether/core/time.h"

namespace hubtether::kube {

struct ServiceAccount {
  std::string ns, name;

  std::string user() const { return "system:serviceaccount:" + ns + ":" + name; }
  bool operator==(const ServiceAccount&) const = default;
};

std::optional<ServiceAccount> account_of_user(std::string_view user);

// Read without checking the signature, which is the server's business. All empty for a token that is no JWT.
struct TokenClaims {
  std::optional<ServiceAccount> account;
  std::optional<WallTime> expires;
  std::optional<Duration> lifetime;
  Json bound_to;  // as a boundObjectRef; deleting that object revokes the token

  bool is_of_pod() const { return text_at(bound_to, "kind") == "Pod"; }
};

TokenClaims claims_of(const std::string& token);

// The body of a TokenRequest. It names no audience, so the token gets those that the API server has now.
Json token_request(Duration lifetime, const Json& bound_to = {});

// A token that the agent got for itself. Holds a credential.
struct Renewal {
  std::string token;
  std::string endpoint;  // of the cluster that issued it
  Digest origin;         // of the token that the operator had given
  WallTime at;           // by the worker's clock, so that a hub's clock does not matter

  // At half its lifetime; or at once, if it is unbound and stands in for a bound token.
  bool is_due(const TokenClaims& given, WallTime now) const;
  bool operator==(const Renewal&) const = default;
};

enum class RenewalUse { never, as_fallback, first };

// A token that the operator supplied after the renewal is preferred. The renewed one is still used if that token is
// refused or has expired, as on a node whose token file is older than that of the node that renewed. A pod's
// token is used for as long as the kubelet keeps it fresh.
RenewalUse use_of(const Renewal& renewal, const std::string& given, const std::string& endpoint, WallTime now);

}  // namespace hubtether::kube
