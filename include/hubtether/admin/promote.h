// `promote`: writes a claim on one hub, as that hub's own controller would at a promotion.
#pragma once

#include "hubtether/admin/session.h"

namespace hubtether::admin {

struct Promoted {
  WallTime date;
  std::vector<std::string> records;  // that have the claim now; the others are among the session's errors
};

// On this worker's record, or with `all` on every record in its namespace.
Task<Result<Promoted>> promote(Session& session, std::size_t hub, bool all);

}  // namespace hubtether::admin
