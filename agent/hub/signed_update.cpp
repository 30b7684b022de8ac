#include "hubtether/hub/signed_update.h"

#include <array>

#include "hubtether/core/text.h"

namespace hubtether::hub {
namespace {

constexpr std::int64_t update_format = 1;
constexpr std::array<std::pair<const char*, const char*>, 2> copy_keys{
    {{"update", "signature"}, {"update.old", "signature.old"}}};

Json heading_of(const std::string& text) {
  std::size_t values = 100;  // anyone may have written it
  return parse_json_within(text, 2, values).value_or(Json());
}

}  // namespace

std::string secret_key_for(const std::string& worker, const crypto::SigningKey& key, Serial salt) {
  return key.derive("hubtether updates for " + worker + " " + std::to_string(salt));
}

SignedUpdate SignedUpdate::seal(const Update& update, const crypto::SigningKey& key, Serial salt) {
  const std::string encrypted = crypto::encrypt(secret_key_for(update.worker, key, salt), dump(update.to_json()));
  const std::string text = dump({{"formatVersion", update_format},
                                 {"worker", update.worker},
                                 {"serial", update.serial},
                                 {"encrypted", base64_encode(encrypted)}});
  return {text, key.sign(text), update.serial};
}

Result<Update> SignedUpdate::open(const std::string& worker, const crypto::PublicKey& signer,
                                  const std::string& secret_key) const {
  if (signature.empty()) return fail("it is not signed");
  if (!signer.verifies(text, signature))
    return fail("it was altered, or signed with another key than this worker's, " + signer.id());
  const Json heading = heading_of(text);
  if (integer(at(heading, "formatVersion")) != update_format) return fail("its format is too new; upgrade the agent");
  if (const std::string& meant = text_at(heading, "worker"); meant != worker) return fail("it is meant for " + meant);
  const auto plain = crypto::decrypt(secret_key, base64_decode(text_at(heading, "encrypted")).value_or(""));
  Update update = Update::from_json(parse_json(plain.value_or("")).value_or(Json()));
  if (update.worker != worker || update.serial != serial)
    return fail("the key in updates.keyFile does not decrypt it; enroll this worker again");
  return update;
}

Json update_data(const std::vector<SignedUpdate>& copies) {
  Json data = Json::object();
  for (std::size_t index = 0; index < copies.size(); ++index) {
    data[copy_keys.at(index).first] = base64_encode(copies[index].text);
    data[copy_keys.at(index).second] = base64_encode(copies[index].signature);
  }
  return data;
}

std::vector<SignedUpdate> updates_in(const Json& secret) {
  const auto entry = [&](const char* key) { return base64_decode(text_at(secret, "data", key)).value_or(""); };
  std::vector<SignedUpdate> copies;
  for (const auto& [text_key, signature_key] : copy_keys) {
    const std::string text = entry(text_key);
    if (!text.empty()) copies.push_back({text, entry(signature_key), serial_in(at(heading_of(text), "serial"))});
  }
  return copies;
}

}  // namespace hubtether::hub
