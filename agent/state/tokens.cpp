#include "hubtether/state/tokens.h"

#include "hubtether/core/crypto.h"

namespace hubtether::state {
namespace {

constexpr const char* hash_key_entry = "_hash-key";  // no hub can have this name
constexpr const char* service_directory = "/var/lib/hubtether";
constexpr const char* worker_token_file = "/worker-token.json";

// systemd joins several with colons.
std::string state_directory() {
  const std::string directories = environment("STATE_DIRECTORY");
  return directories.substr(0, directories.find(':'));
}

std::string encode_renewal(const kube::Renewal& renewal) {
  return dump({{"token", renewal.token},
               {"endpoint", renewal.endpoint},
               {"origin", renewal.origin.hex()},
               {"renewedAt", format_time(renewal.at, 9)}});
}

std::optional<kube::Renewal> decode_renewal(std::string_view stored) {
  const Json json = parse_json(stored).value_or(Json());
  const auto renewed_at = parse_time(text_at(json, "renewedAt"));
  if (!renewed_at || !kube::claims_of(text_at(json, "token")).account) return std::nullopt;
  return kube::Renewal{text_at(json, "token"), text_at(json, "endpoint"), Digest::from_hex(text_at(json, "origin")),
                       *renewed_at};
}

}  // namespace

kube::Call store_call(const std::string& ns, const std::string& entry, const std::string& value) {
  const Json secret = {{"apiVersion", "v1"},
                       {"kind", "Secret"},
                       {"metadata", {{"name", marks::token_secret}}},
                       {"data", {{entry, base64_encode(value)}}}};
  kube::Call call = kube::apply_call(kube::secrets, ns, secret, std::string(marks::field_manager) + "-" + entry);
  call.secret = call.own = true;
  return call;
}

HubTokens tokens_in(const Json& secret) {
  HubTokens tokens;
  for (const auto& [hub, value] : members(at(secret, "data"))) {
    if (auto renewal = decode_renewal(base64_decode(text(value)).value_or(""))) tokens[hub] = std::move(*renewal);
  }
  return tokens;
}

std::optional<kube::Renewal> token_for(const HubTokens& tokens, const std::string& hub, const std::string& endpoint) {
  std::optional<kube::Renewal> found;
  for (const auto& [name, renewal] : tokens) {
    if (renewal.endpoint == endpoint && (!found || renewal.at > found->at)) found = renewal;
  }
  return found || !tokens.contains(hub) ? found : tokens.at(hub);
}

Task<Result<Json>> store_hub_token(kube::Client& worker, std::string ns, std::string hub, kube::Renewal renewal,
                                   Stop stop) {
  co_return co_await worker.call(store_call(ns, hub, encode_renewal(renewal)), stop);
}

std::string hash_key_in(const Json& secret) {
  return base64_decode(text_at(secret, "data", hash_key_entry)).value_or("");
}

Task<Result<Json>> load_secret(kube::Client& worker, std::string ns, Stop stop) {
  kube::Call call{.path = kube::secrets.path(ns, marks::token_secret), .timeout = 5s};
  call.secret = call.own = true;
  const auto secret = co_await worker.call(std::move(call), stop);
  if (!secret && secret.error().fault != Fault::not_found) co_return fail("cannot read it", secret.error());
  co_return secret.value_or(Json());
}

Task<Result<std::string>> store_hash_key(kube::Client& worker, std::string ns, std::string key, Stop stop) {
  const auto stored = co_await worker.call(store_call(ns, hash_key_entry, key), stop);
  if (!stored) co_return fail("cannot store it", stored.error());
  co_return key;
}

std::string new_hash_key() { return crypto::random_bytes(crypto::secret_key_size); }

std::optional<kube::Renewal> load_worker_token() {
  const std::string directory = state_directory();
  return decode_renewal(
      read_file((directory.empty() ? service_directory : directory) + worker_token_file).value_or(""));
}

Result<> store_worker_token(const kube::Renewal& renewal) {
  const std::string directory = state_directory();
  if (directory.empty()) return fail("STATE_DIRECTORY is not set");
  return replace_file(directory + worker_token_file, encode_renewal(renewal));
}

}  // namespace hubtether::state
