// A worker's accounts on the hubs, and how an update changes them. Pure.
//
// A token can renew itself, so only the end of its account ends it. A rotation makes the next generation: an account
// with roles of its own. Tokens come from the newest, and the others stay until the worker is known to have moved on.
#pragma once

#include <map>

#include "hubtether/core/update.h"

namespace hubtether::fleet {

using AccountsByHub = std::map<std::size_t, Json>;  // the newest ServiceAccount on each hub that has one

// Which account to make, and what is noted on it.
struct AccountSpec {
  Serial generation = 0;
  std::optional<std::string> issued_to;  // identifies the worker's cluster
  std::optional<Duration> token_lifetime;
  Serial key_salt = 0;
  bool is_rotating = false;  // an older account may still work, on some hub
};

Serial generation_of(const Json& enrolled);
std::optional<std::string> issued_to_of(const Json& account);
Serial newest_key_salt(const AccountsByHub& accounts);  // a hub may have missed `enroll --replace`

// Whom the account on `hub` is issued to when the cluster is not at hand: whom it was, or else whom another hub's is.
// A new name is issued to "", which leaves it open until an agent reports.
std::optional<std::string> kept_issued_to(const AccountsByHub& accounts, std::size_t hub);

// The account that `hub` is to have if nothing is asked to change. So a hub that missed a rotation gets it later,
// even if only the worker, with its `reported` generation, still knows of that.
AccountSpec kept_spec(const AccountsByHub& accounts, std::size_t hub, Serial reported = 0);

// Until the worker has reported the update, it has the rights of both configs.
struct RightsChange {
  std::vector<Json> widen;           // to apply first, with the namespaces that may be missing
  std::vector<Json> narrow, remove;  // afterwards; the second in the order of `present`
};

// `present` is all that is enrolled for the worker on one hub, and `wanted` the manifests of that generation.
RightsChange plan_rights(const std::vector<Json>& present, const std::vector<Json>& wanted, Serial generation);

bool is_same_object(const Json& one, const Json& other);

}  // namespace hubtether::fleet
