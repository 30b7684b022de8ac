// The worker's own key for hashes of Secrets. Without one, whoever reads a mark or the state could test guesses of a
// password. Pure.
#pragma once

#include "hubtether/apply/lineage.h"

namespace hubtether::apply {

class HashKey {
 public:
  explicit HashKey(std::string secret = "");

  const std::string& id() const { return id_; }  // tells it from another key, and may be shown

  // These take plain hashes, so that stored ones can be keyed without their content.
  // content_id(keyed(digest)) equals keyed(content_id(digest)).
  Digest keyed(const Digest& plain) const;
  ContentId keyed(const ContentId& plain) const;
  Lineage keyed(const Lineage& plain) const;

 private:
  Digest hmac(std::string_view text) const;

  std::string secret_, id_;
};

}  // namespace hubtether::apply
