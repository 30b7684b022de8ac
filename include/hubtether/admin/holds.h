// The stored holds as rows: reading them, choosing among them, and deciding on them.
#pragma once

#include "hubtether/admin/session.h"
#include "hubtether/state/store.h"

namespace hubtether::admin {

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

std::vector<HoldRow> rows_of(const state::HoldListing& listing);  // by rule and object
std::set<holds::ObjectId> ids_of(const std::vector<HoldRow>& rows);

Task<Result<HoldTable>> read_holds(Session& session);
void warn_of_gaps(Session& session, const HoldTable& table);

// Each part that is not empty narrows it.
struct HoldSelection {
  std::vector<std::string> objects;  // KIND/NAME
  std::string ns, rule;
  bool cascading = false;  // an approval also takes the Namespaces, CRDs and volumes that are not named
};

bool is_named(const HoldRow& row, const std::string& reference, const HoldSelection& selection);
bool is_in_scope(const HoldRow& row, const HoldSelection& selection);  // of its rule and namespace

// An object or a rule without a hold is an error.
Result<std::vector<HoldRow>> choose_holds(const std::vector<HoldRow>& rows, const HoldSelection& selection);

// What a decision came to.
struct Tally {
  std::vector<HoldRow> done, undone;  // the latter with why, as a sentence about the object
  std::vector<HoldRow> queued;        // approved, and deleted once another object of their source has gone
  std::string request;

  void add_undone(HoldRow row, std::string why) {
    row.terms.why = std::move(why);
    undone.push_back(std::move(row));
  }
};

struct Decision {
  std::vector<HoldRow> asked;  // of the agent
  Tally tally;                 // with those that are not
  std::vector<std::string> notes;
};

// `type` is approve or disown.
Result<Decision> plan_decision(const std::vector<HoldRow>& rows, const std::string& type,
                               const HoldSelection& selection);

std::vector<HoldRow> still_listed(const std::vector<HoldRow>& asked, std::vector<HoldRow> now);
Duration patience_for(const std::vector<HoldRow>& left);  // when none of them has gone for this long, none will soon
// Adds those that are left to the tally, and returns those that have ended.
std::vector<HoldRow> note_left(std::vector<HoldRow> asked, const std::vector<HoldRow>& left, Tally& tally);

// On the worker. It waits until that is carried out.
Task<Result<Tally>> decide(Session& session, std::string type, HoldSelection selection, bool dry_run);

}  // namespace hubtether::admin
