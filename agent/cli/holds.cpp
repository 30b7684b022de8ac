// `holds`, `approve` and `disown`. A request names holds by their ids, so it decides on just what the operator saw.
#include <fmt/core.h>

#include <algorithm>

#include "hold_table.h"
#include "output.h"
#include "request.h"

namespace hubtether::cli {
namespace {

constexpr Duration look_spacing = 200ms;
constexpr Duration longest_stall = 15s;    // longer than a proof may take
constexpr Duration longest_obstacle = 3s;  // an error may pass at the next attempt

void warn_of_gaps(const HoldTable& table) {
  for (const std::string& warning : table.warnings) complain(fine, warning);
  if (table.unlisted == 0) return;
  complain(fine,
           fmt::format(
               "holds that are not listed: {}; the agent has not seen their objects yet, or has no room for more names",
               table.unlisted));
}

// What a decision came to.
struct Tally {
  std::vector<HoldRow> done, undone;  // the latter with why
  std::string request;
};

// Follows the holds for as long as they keep going.
Task<Result<>> await_holds(kube::Client& worker, const std::string& ns, std::vector<HoldRow> asked, Tally& tally) {
  std::set<plan::ObjectId> ids;
  for (const HoldRow& row : asked) ids.insert(row.object.id);
  std::vector<HoldRow> left = asked;
  for (MonoTime moved_at = runtime::now();; co_await runtime::sleep(look_spacing, {})) {
    auto table = co_await read_holds(worker, ns);
    if (!table) co_return fail("the agent has taken the request, but its holds cannot be read", table.error());
    std::erase_if(table->rows, [&](const HoldRow& row) { return !ids.contains(row.object.id); });
    if (table->rows.size() < left.size()) moved_at = runtime::now();
    left = std::move(table->rows);
    const bool under_way =
        std::ranges::any_of(left, [](const HoldRow& row) { return row.terms.why == plan::being_carried_out; });
    if (left.empty() || runtime::now() - moved_at > (under_way ? longest_stall : longest_obstacle)) break;
  }
  for (const HoldRow& row : left) ids.erase(row.object.id);
  std::ranges::copy_if(asked, std::back_inserter(tally.done),
                       [&](const HoldRow& row) { return ids.contains(row.object.id); });
  std::ranges::move(left, std::back_inserter(tally.undone));
  co_return Result<>();
}

Task<Result<Tally>> decide(kube::Client& worker, const std::string& ns, const Options& options,
                           const std::string& type) {
  const auto table = co_await read_holds(worker, ns);
  if (!table) co_return fail(table.error());
  if (options.objects.empty()) warn_of_gaps(*table);
  auto chosen = choose_holds(table->rows, options);
  if (!chosen) co_return fail(chosen.error());

  Tally tally;
  std::vector<HoldRow> asked;
  std::set<plan::ObjectId> ids;
  for (HoldRow& row : *chosen) {
    const std::string obstacle = type == "disown"                 ? row.terms.cannot_disown
                                 : row.terms.reason == "disowned" ? "it is being disowned"
                                                                  : "";
    if (obstacle.empty()) ids.insert(row.object.id);
    if (!obstacle.empty()) row.terms.why = obstacle;
    (obstacle.empty() ? asked : tally.undone).push_back(std::move(row));
  }
  if (options.dry_run || asked.empty()) {
    tally.done = std::move(asked);
    co_return tally;
  }
  const Json data = {{"holds", state::join_ids(ids)}};
  const auto answer = co_await submit(worker, ns, type, data);
  if (!answer) co_return fail(answer.error());
  if (!answer->executed) co_return fail(answer->message);
  tally.request = text_at(answer->status, "request");
  const auto awaited = co_await await_holds(worker, ns, std::move(asked), tally);
  co_return awaited.map([&] { return std::move(tally); });
}

void print_tally(const Tally& tally, const Options& options, const std::string& type) {
  if (options.json()) {
    return print_json({{"dryRun", options.dry_run},
                       {"request", tally.request.empty() ? Json() : Json(tally.request)},
                       {"done", to_json(tally.done)},
                       {"undone", to_json(tally.undone)}});
  }
  for (const auto& [terms, object] : tally.done) {
    const std::string verb = type == "disown" ? "disown" : terms.action;
    print_line(object.name + (options.dry_run ? " would be " : " ") + verb + (verb.ends_with('e') ? "d" : "ed"));
  }
  if (tally.done.empty() && tally.undone.empty()) print_line("nothing is held");
  for (const HoldRow& row : tally.undone) {
    const std::string state =
        row.is_decided() ? " is " + row.terms.reason + ", but that is not carried out yet: " : " stays held: ";
    complain(finding, row.object.name + state + row.terms.why);
  }
}

Task<int> decide_and_print(const config::Config& config, const Options& options, std::string type) {
  if (options.all != (options.objects.empty() && options.rule.empty())) {
    co_return complain(misuse, "give either KIND/NAME... -n NAMESPACE, or --rule RULE, or --all");
  }
  for (const std::string& reference : options.objects) {
    if (reference.find_first_of("/ ") == std::string::npos)
      co_return complain(misuse, "\"" + shorten(reference, 80) + "\" is not KIND/NAME");
  }
  Scope scope;
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  const auto tally = co_await decide(worker, config.worker.ns, options, type);
  co_await scope.close();
  if (!tally) co_return complain(finding, tally.error().message);
  print_tally(*tally, options, type);
  co_return tally->undone.empty() ? fine : finding;
}

}  // namespace

Task<int> holds(const config::Config& config, const Options& options) {
  Scope scope;
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  const auto table = co_await read_holds(worker, config.worker.ns);
  co_await scope.close();
  if (!table) co_return complain(finding, table.error().message);
  if (options.json()) {
    print_json({{"holds", to_json(table->rows)}, {"unlisted", table->unlisted}, {"warnings", table->warnings}});
    co_return fine;
  }
  if (!table->rows.empty()) print_holds(table->rows);
  if (table->rows.empty() && table->unlisted == 0) print_line("nothing is held");
  warn_of_gaps(*table);
  co_return fine;
}

Task<int> approve(const config::Config& config, const Options& options) {
  return decide_and_print(config, options, "approve");
}
Task<int> disown(const config::Config& config, const Options& options) {
  return decide_and_print(config, options, "disown");
}

}  // namespace hubtether::cli
