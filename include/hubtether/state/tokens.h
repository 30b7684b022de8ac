// Where renewed tokens are kept: the hubs' in a Secret beside the Lease, and the worker's own in a file, as the Secret
// cannot be read without it. agent/state/README.md describes the format.
#pragma once

#include "hubtether/core/marks.h"
#include "hubtether/kube/client.h"

namespace hubtether::state {

using HubTokens = std::map<std::string, kube::Renewal>;  // by the hub's name when it was stored

Task<Result<Json>> load_secret(kube::Client& worker, std::string ns, Stop stop);  // null if there is none
// Each entry has a field manager of its own, so a write leaves the others alone without reading them.
kube::Call store_call(const std::string& ns, const std::string& entry, const std::string& value);

HubTokens tokens_in(const Json& secret);
// A hub is known by its endpoint, and by its name only if its endpoint has changed.
std::optional<kube::Renewal> token_for(const HubTokens& tokens, const std::string& hub, const std::string& endpoint);
// Gives the whole Secret.
Task<Result<Json>> store_hub_token(kube::Client& worker, std::string ns, std::string hub, kube::Renewal renewal,
                                   Stop stop);

// The same Secret has the key for the hashes of Secrets. Each of these gives it, or nothing if there is none.
std::string hash_key_in(const Json& secret);
Task<Result<std::string>> store_hash_key(kube::Client& worker, std::string ns, std::string key, Stop stop);
std::string new_hash_key();

// The file is in $STATE_DIRECTORY. A command in a shell lacks that variable, and looks where the service has it.
std::optional<kube::Renewal> load_worker_token();
Result<> store_worker_token(const kube::Renewal& renewal);

}  // namespace hubtether::state
