// The stored holds as rows: reading them, choosing among them, and printing them.
#pragma once

#include "commands.h"
#include "hubtether/state/store.h"

namespace hubtether::cli {

struct HoldRow {
  holds::HoldTerms terms;  // with the time that is left now
  holds::HeldObject object;

  rules::Key key() const;
  bool is_decided() const { return terms.reason == "approved" || terms.reason == "disowned"; }
};

struct HoldTable {
  std::vector<HoldRow> rows;  // by rule and object
  std::size_t unlisted = 0;
  std::vector<std::string> warnings;
  std::string hub;  // that they refer to
};

Task<Result<HoldTable>> read_holds(kube::Client& worker, std::string ns);

// The rows that `options` name, with their companions. An object or a rule without a hold is an error.
Result<std::vector<HoldRow>> choose_holds(const std::vector<HoldRow>& rows, const Options& options);

void warn_of_gaps(const HoldTable& table);
void print_holds(const std::vector<HoldRow>& rows);
Json to_json(const std::vector<HoldRow>& rows);

}  // namespace hubtether::cli
