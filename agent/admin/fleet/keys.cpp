#include "keys.h"

#include <fmt/core.h>

#include "hubtether/core/file.h"

namespace hubtether::admin {
namespace {

Result<crypto::SigningKey> load_key(const std::string& path) {
  const auto pem = read_file(path);
  if (!pem) return fail(pem.error());
  auto key = crypto::SigningKey::parse(*pem);
  return key ? key : fail(path, key.error());
}

}  // namespace

Result<fleet::FleetKeys> load_keys(const std::string& path) {
  const auto current = load_key(path);
  if (!current) return fail(current.error());
  if (stamp_of(path + ".old") == FileStamp{}) return fleet::FleetKeys{*current};
  return load_key(path + ".old").map([&](const crypto::SigningKey& old) { return fleet::FleetKeys{*current, old}; });
}

Result<fleet::FleetKeys> keys_for_enrolling(FleetSession& session, const std::string& path) {
  if (stamp_of(path) == FileStamp{}) {
    // If another command makes one meanwhile, that one stands.
    if (const auto made = create_file(path, crypto::SigningKey::generate().pem()); !made)
      return fail(made.error().message + "; give --key FILE");
    session.tell(Notice::step, path + " is the new key that signs updates; keep it secret, and back it up");
  }
  auto keys = load_keys(path);
  if (!keys) return keys;
  std::vector<std::string> others;
  for (const auto& [name, member] : session.roster.members()) {
    if (member.updates() && !keys->has(member.updates()->key_id)) others.push_back(name);
  }
  if (!others.empty())
    session.warn(fmt::format("{} is not the key that {} trusts; unless that one is lost, put it there and enroll again",
                             path, some_of(others)));
  return keys;
}

}  // namespace hubtether::admin
