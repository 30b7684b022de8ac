// An update as it lies on a hub: encrypted for its worker, and then signed. So neither the hub's administrator nor
// whoever has stolen one of the worker's tokens can read the new tokens, or change anything. Pure.
#pragma once

#include <vector>

#include "hubtether/core/update.h"

namespace hubtether::hub {

inline constexpr std::size_t max_update_size = 256U << 10U;  // it shares a Secret on the worker

struct SignedUpdate {
  std::string text, signature;
  Serial serial = 0;  // as the text gives it, which proves nothing until the signature is checked

  static SignedUpdate seal(const Update& update, const crypto::SigningKey& key, Serial salt);
  Result<Update> open(const std::string& worker, const crypto::PublicKey& signer, const std::string& secret_key) const;
};

// What `enroll` gives the worker for decrypting, so that the operator has only one key to keep. The salt changes
// when the name goes to another cluster.
std::string secret_key_for(const std::string& worker, const crypto::SigningKey& key, Serial salt);

// The `data` of the Secret. While a key is being replaced, it has the update once for each of the two.
Json update_data(const std::vector<SignedUpdate>& copies);
std::vector<SignedUpdate> updates_in(const Json& secret);

}  // namespace hubtether::hub
