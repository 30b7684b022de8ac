// `holds`, `approve` and `disown`.
#include "hold_rows.h"

namespace hubtether::cli {
namespace {

using admin::HoldRow;

void print_holds(const std::vector<HoldRow>& rows) {
  Table table{{"RULE", "OBJECT", "ACTION", "REASON", "LEFT", "WHY"}};
  for (const auto& [terms, object] : rows) {
    table.push_back({terms.rule, object.name, terms.action, terms.reason, time_left(terms), terms.why});
  }
  print_table(table);
}

void print_tally(const admin::Tally& tally, const Options& options, const std::string& type) {
  if (options.json()) {
    return print_json({{"dryRun", options.dry_run},
                       {"request", tally.request.empty() ? Json() : Json(tally.request)},
                       {"done", holds_json(tally.done)},
                       {"queued", holds_json(tally.queued)},
                       {"undone", holds_json(tally.undone)}});
  }
  for (const auto& [terms, object] : tally.done) {
    const std::string verb = type == "disown" ? "disown" : terms.action;
    print_line(object.name + (options.dry_run ? " would be " : " ") + verb + (verb.ends_with('e') ? "d" : "ed") +
               (terms.why.empty() ? "" : "; " + terms.why));
  }
  for (const auto& [terms, object] : tally.queued) print_line(object.name + " approved; " + terms.why);
  if (tally.done.empty() && tally.queued.empty() && tally.undone.empty()) print_line("nothing is held");
  for (const HoldRow& row : tally.undone) complain(finding, row.object.name + " " + row.terms.why);
}

Task<int> decide(admin::Session& session, const Options& options, std::string type) {
  if (const auto valid = check_selection(options); !valid) co_return complain(misuse, valid.error().message);
  const auto tally = co_await admin::decide(session, type, options.holds, options.dry_run);
  if (!tally) co_return complain(finding, tally.error().message);
  print_tally(*tally, options, type);
  co_return tally->undone.empty() ? fine : finding;
}

}  // namespace

Task<int> list_holds(admin::Session& session, const Options& options) {
  const auto table = co_await admin::read_holds(session);
  if (!table) co_return complain(finding, table.error().message);
  if (options.json()) {
    print_json({{"holds", holds_json(table->rows)}, {"unlisted", table->unlisted}, {"warnings", table->warnings}});
    co_return fine;
  }
  if (!table->rows.empty()) print_holds(table->rows);
  if (table->rows.empty() && table->unlisted == 0) print_line("nothing is held");
  warn_of_gaps(session, *table);
  co_return fine;
}

Task<int> approve(admin::Session& session, const Options& options) { return decide(session, options, "approve"); }
Task<int> disown(admin::Session& session, const Options& options) { return decide(session, options, "disown"); }

}  // namespace hubtether::cli
