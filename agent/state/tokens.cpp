#include "hubtether/state/tokens.h"

#include "hubtether/core/marks.h"

namespace hubtether::state {
namespace {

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

// Each hub's key has a field manager of its own, so a write leaves the other keys alone without reading them.
Task<Result<Json>> store_hub_token(kube::Client& worker, std::string ns, std::string hub, kube::Renewal renewal,
                                   Stop stop) {
  const Json secret = {{"apiVersion", "v1"},
                       {"kind", "Secret"},
                       {"metadata", {{"name", token_secret}}},
                       {"data", {{hub, base64_encode(encode_renewal(renewal))}}}};
  kube::Call call = kube::apply_call(kube::secrets, ns, secret, std::string(marks::field_manager) + "-" + hub);
  call.secret = true;
  co_return co_await worker.call(std::move(call), stop);
}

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
