#include "hold_rows.h"

namespace hubtether::cli {

Cell time_left(const holds::HoldTerms& terms) {
  return {terms.left ? format_duration(*terms.left) + (terms.counting ? "" : " (stopped)") : "-",
          terms.counting ? Tone::warning : Tone::plain};
}

Json hold_json(const admin::HoldRow& row) {
  const auto& [terms, object] = row;
  return {{"id", state::id_text(object.id)},
          {"rule", terms.rule},
          {"object", object.name},
          {"action", terms.action},
          {"reason", terms.reason},
          {"message", terms.why},
          {"secondsLeft", terms.left ? Json(terms.left->count()) : Json()},
          {"counting", terms.counting}};
}

Json holds_json(const std::vector<admin::HoldRow>& rows) {
  Json list = Json::array();
  for (const admin::HoldRow& row : rows) list.push_back(hold_json(row));
  return list;
}

Result<> check_selection(const Options& options) {
  const admin::HoldSelection& selection = options.holds;
  if (options.all != (selection.objects.empty() && selection.rule.empty()))
    return fail("give either KIND/NAME... -n NAMESPACE, or --rule RULE, or --all");
  for (const std::string& reference : selection.objects) {
    if (reference.find_first_of("/ ") == std::string::npos)
      return fail("\"" + shorten(reference, 80) + "\" is not KIND/NAME");
  }
  return {};
}

}  // namespace hubtether::cli
