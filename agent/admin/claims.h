// The one way in which a command writes claims.
#pragma once

#include "hubtether/admin/session.h"

namespace hubtether::admin {

struct ClaimWrite {
  std::string ns, name;  // of the record
  election::Record read;
  election::Claim claim;
  Result<> outcome;
};

// Writes them on `hub`, a few at a time, with the CA of the hub that they name. A record that has its claim already is
// left alone. `finished` hears of each as soon as it has its outcome.
Task<> write_claims(Session& session, std::size_t hub, std::size_t named, std::vector<ClaimWrite>& writes,
                    std::function<void(const ClaimWrite&)> finished = {});

}  // namespace hubtether::admin
