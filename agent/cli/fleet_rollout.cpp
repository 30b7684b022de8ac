// `fleet apply`, `fleet rollback` and `fleet delete`.
#include <fmt/core.h>

#include "commands.h"
#include "hubtether/admin/rollout.h"
#include "hubtether/core/names.h"
#include "input_files.h"
#include "output.h"

namespace hubtether::cli {
namespace {

using admin::AppStore, admin::Preflight, admin::RolloutOutcome, admin::Shipment;
using End = RolloutOutcome::End;

constexpr std::size_t most_created_shown = 20, most_fields_shown = 4;

struct RolloutOptions {
  admin::WorkerChoice choice;
  std::vector<fleet::StageOption> stages;
  admin::Pace pace;
  std::optional<fleet::Revision> to;
};

Result<RolloutOptions> rollout_options(const Options& options) {
  if (!is_dns_subdomain(options.app) || options.app.size() > 200)
    return fail("\"" + shorten(options.app, 80) +
                "\" cannot name an application; use lower-case letters, digits, dashes and dots");
  const auto soak = parse_duration(options.soak), timeout = parse_duration(options.stage_timeout);
  if (!soak || !timeout)
    return fail(std::string(soak ? "--timeout" : "--soak") + ": expected a duration such as 30s or 5m");
  const auto choice = choice_of(options);
  if (!choice) return fail(choice.error());
  RolloutOptions parsed{*choice, {}, {*soak, *timeout, options.force}, parse_unsigned(options.to.value_or(""))};
  if (options.to && !parsed.to) return fail("--to: expected the number of a revision");
  for (const std::string& text : options.stages) {
    auto stage = fleet::StageOption::parse(text);
    if (!stage) return fail(stage.error());
    parsed.stages.push_back(std::move(*stage));
  }
  return parsed;
}

void print_upgrade(const admin::Upgrade& upgrade) {
  const std::string from = upgrade.from.value_or(0) > 0 ? fmt::format(", from revision {}", *upgrade.from) : "";
  const std::string& first = upgrade.workers.front()->name;
  const std::size_t others = upgrade.workers.size() - 1;
  print_line();
  print_line(fmt::format("On {}{}{}:{}", first, others > 0 ? " and " + counted(others, "other") : "", from,
                         upgrade.changes.empty() ? " no object changes" : ""));
  Table table;
  std::size_t created = 0;
  for (auto [action, object, fields] : upgrade.changes) {
    if (action == "create" && ++created > most_created_shown) continue;
    if (fields.size() > most_fields_shown) fields[most_fields_shown] = "...";
    fields.resize(std::min(fields.size(), most_fields_shown + 1));
    const Tone tone = action == "create" ? Tone::good : action == "delete" ? Tone::bad : Tone::warning;
    table.push_back({{"  " + action, tone}, object, join(fields, ", ")});
  }
  if (created > most_created_shown)
    table.push_back({{"  create", Tone::good}, fmt::format("{} more", created - most_created_shown)});
  print_table(table);
}

void print_plan(const AppStore& store, const Shipment& shipment, const Preflight& preflight) {
  const fleet::RolloutPlan& plan = preflight.plan;
  const std::string content = shipment.package.removal() != fleet::Removal::none ? "takes it away"
                              : shipment.rollback_to
                                  ? fmt::format("goes back to the {} of revision {}",
                                                counted(preflight.objects, "object"), *shipment.rollback_to)
                                  : fmt::format("has {}, in {} KiB", counted(preflight.objects, "object"),
                                                (shipment.package.size() + 1023) >> 10U);
  print_line(fmt::format("{}, by rule {}: revision {}{} {}", store.app, store.rule.name(), plan.revision,
                         plan.is_new ? "" : ", which is stored already,", content));
  for (const admin::Upgrade& upgrade : preflight.upgrades) print_upgrade(upgrade);
  Table table{{"STAGE", "WORKERS", "NAMES"}};
  for (const auto& [name, workers] : plan.stages)
    table.push_back({name, std::to_string(workers.size()), shorten(some_of(names_of(workers)), 100)});
  print_section(table);
  print_line();
}

Json rollout_json(const Preflight& preflight, const RolloutOutcome& outcome) {
  Json changes = Json::array(), stages = Json::array();
  for (const admin::Upgrade& upgrade : preflight.upgrades) {
    for (const auto& [action, object, fields] : upgrade.changes)
      changes.push_back({{"from", upgrade.from ? Json(*upgrade.from) : Json()},
                         {"action", action},
                         {"object", object},
                         {"fields", fields}});
  }
  for (const auto& [name, workers] : preflight.plan.stages) {
    const auto waited = outcome.stages.find(stages.size());
    const admin::StageOutcome stage = waited != outcome.stages.end() ? waited->second : admin::StageOutcome();
    stages.push_back({{"name", name},
                      {"workers", names_of(workers)},
                      {"passed", stage.has_passed || stages.size() < preflight.plan.first_stage},
                      {"silent", stage.silent},
                      {"seconds", stage.healthy_after ? Json(to_seconds(*stage.healthy_after)) : Json()}});
  }
  return {{"revision", preflight.plan.revision}, {"changes", std::move(changes)}, {"stages", std::move(stages)}};
}

Json empty_result(const Options& options) {
  return {{"app", options.app},       {"rule", nullptr},         {"revision", nullptr},
          {"changes", Json::array()}, {"stages", Json::array()}, {"rolledBackAs", nullptr}};
}

// The steps that the three commands share.
class AppCommand {
 public:
  AppCommand(admin::FleetSession& session, const Options& options, RolloutOptions parsed)
      : session_(session), options_(options), parsed_(std::move(parsed)) {}

  Task<int> apply(fleet::Package package) {
    if (!co_await open()) co_return conclude_command();
    const Shipment shipment{std::move(package), *audience_, std::nullopt, parsed_.stages};
    co_await ship(shipment, "Roll out " + options_.app);
    co_return conclude_command();
  }

  Task<int> roll_back() {
    parsed_.pace.force = true;
    if (!co_await open()) co_return conclude_command();
    std::optional<fleet::Audience> chosen = is_for_all() ? std::nullopt : audience_;
    for (auto stages = parsed_.stages; auto shipment = co_await prepare_rollback(*store_, parsed_.to, chosen);
         stages.clear()) {
      shipment->stages = stages;
      const bool has_passed = co_await ship(*shipment, "Roll back " + options_.app);
      if (shipment->others.empty()) break;
      chosen = fleet::Audience::naming(shipment->others);
      if (has_passed || (options_.dry_run && status_ == fine)) continue;
      session_.warn("these had another revision before; roll them back with --workers " +
                    join(names_of(shipment->others), ","));
      break;
    }
    co_return conclude_command();
  }

  Task<int> remove() {
    parsed_.pace.soak = 0s;
    if (!co_await open() || !narrow_to_holders()) co_return conclude_command();
    const auto removal = options_.cascading ? fleet::Removal::cascading : fleet::Removal::keeping_data;
    const Shipment shipment{fleet::Package::of_removal(removal), *audience_};
    if (co_await ship(shipment,
                      "Delete " + options_.app + (options_.cascading ? ", with its namespaces and volumes," : "")))
      warn_of_kept_data();
    co_return conclude_command();
  }

 private:
  bool is_for_all() const { return parsed_.choice.names.empty() && parsed_.choice.selector.empty(); }
  const AppStatus* status_on(const fleet::Recipient& worker) const {
    return fleet::Goal{store_->rule.name(), options_.app}.status_on(*worker.member);
  }

  int conclude_command() { return std::max(status_, conclude(session_, options_, result_)); }

  bool refuse(int status, const std::string& why) {
    session_.error(why);
    status_ = status;
    return false;
  }

  // By the hubs, or else by the workers: a hub that is gone may have had the only copy.
  std::set<std::string> rules_having_app(const fleet::Histories& histories) const {
    std::set<std::string> rules;
    for (const auto& [id, history] : histories) {
      if (!history.empty()) rules.insert(id.second);
    }
    for (const auto& [name, member] : session_.roster.members()) {
      if (!histories.empty() || !member.latest || !member.latest->report.apps) continue;
      for (const AppStatus& app : *member.latest->report.apps) {
        if (app.name == options_.app && app.state != AppStatus::deleted) rules.insert(app.rule);
      }
    }
    return rules;
  }

  Task<bool> open() {
    const std::vector<fleet::BundleRule> rules = fleet::BundleRule::all_in(session_.file);
    if (const auto named = choose_rule(rules, options_.rule, {}); !named && (rules.empty() || !options_.rule.empty()))
      co_return refuse(misuse, named.error().message);
    const admin::WorkerChoice by_name{parsed_.choice.names};
    const auto chosen = co_await session_.choose_workers(by_name, admin::FleetSession::Reading::reports_and_records);
    if (!chosen) co_return false;
    if (chosen->empty()) co_return refuse(finding, "the fleet has no workers yet; see `hubtether fleet enroll --help`");
    fleet::Histories histories = co_await read_histories(session_, rules, options_.app);
    if (!session_.errors.empty()) co_return false;
    std::set<std::string> having = rules_having_app(histories);
    const auto rule = choose_rule(rules, options_.rule, having);
    const auto labels =
        rule.and_then([&](const fleet::BundleRule& found) { return found.labels_for(chosen->front()); });
    if (!labels) co_return refuse(misuse, labels.error().message);
    result_["rule"] = rule->name();
    having.erase(rule->name());
    for (const std::string& other : having) {
      session_.warn(
          fmt::format("rule {0} has {1} too, and the earlier rule's objects win. To move it, ship the same "
                      "objects here, and then run `hubtether fleet delete {1} --rule {0}`",
                      other, options_.app));
    }
    store_.emplace(session_, *rule, options_.app, std::move(histories[{options_.app, rule->name()}]));
    audience_ = fleet::Audience::of(by_name.names.empty() ? parsed_.choice.selector : fleet::selector_naming(*chosen),
                                    store_->recipients);
    co_return !audience_->workers.empty() || refuse(finding, "no worker's record matches " + parsed_.choice.selector);
  }

  // Only those that have it are waited for. False if there is nothing to delete.
  bool narrow_to_holders() {
    const fleet::Recipients all = audience_->workers;
    std::erase_if(audience_->workers, [&](const fleet::Recipient* worker) {
      const AppStatus* status = status_on(*worker);
      const bool has_a_copy = !store_->rule.is_shared() && !store_->history().in(worker->ns).empty();
      return !has_a_copy && store_->history().standing_for(*worker) == nullptr &&
             (status == nullptr || status->state == AppStatus::deleted);
    });
    if (audience_->workers.empty() && is_for_all() && !store_->history().empty()) audience_->workers = all;
    // The approval is for these workers, and for none that comes to have their labels.
    if (!is_for_all()) audience_ = fleet::Audience::naming(audience_->workers);
    if (!audience_->workers.empty()) return true;
    if (std::ranges::none_of(all, [&](const fleet::Recipient* worker) { return status_on(*worker) != nullptr; }))
      return refuse(finding,
                    "these workers have no application " + options_.app + "; `hubtether fleet apps` lists them");
    session_.tell(admin::Notice::step, options_.app + " has been deleted already");
    return false;
  }

  void warn_of_kept_data() {
    std::vector<std::string> keeping;
    std::string example;
    for (const fleet::Recipient* worker : audience_->workers) {
      const AppStatus* status = status_on(*worker);
      if (status == nullptr || status->state != AppStatus::held) continue;
      keeping.push_back(worker->name);
      example = status->message.substr(0, status->message.find(": "));
    }
    if (keeping.empty()) return;
    session_.warn(fmt::format("namespaces, CRDs and volumes, such as {}, are held on {}; --cascading deletes them too",
                              example, some_of(keeping)));
  }

  // True if every stage has passed.
  Task<bool> ship(const Shipment& shipment, std::string what) {
    auto found = co_await preflight(*store_, shipment, options_.force);
    if (!found) co_return false;
    if (!options_.json()) print_plan(*store_, shipment, *found);
    const std::string workers = counted(shipment.audience.workers.size(), "worker");
    RolloutOutcome outcome;
    const auto declined = unless_agreed(session_, options_, what + " on " + workers + "?");
    if (!declined) outcome = co_await roll_out(*store_, shipment, found->plan, parsed_.pace);
    status_ = declined.value_or(outcome.end == End::passed ? fine : finding);
    result_.update(rollout_json(*found, outcome));
    if (outcome.end == End::passed && shipment.package.removal() == fleet::Removal::none)
      session_.tell(admin::Notice::step,
                    fmt::format("{} is at revision {} for {}", options_.app, found->plan.revision, workers));
    const bool was_out_before = !outcome.has_written && found->plan.first_stage + 1 == found->plan.stages.size();
    if (outcome.end == End::unhealthy && options_.atomic && was_out_before) {
      session_.warn(
          "this revision was out on all workers before, so it is not rolled back; `hubtether fleet rollback` does "
          "that");
    } else if (outcome.end == End::unhealthy && options_.atomic) {
      co_await undo(found->plan);
    }
    co_return outcome.end == End::passed;
  }

  // At once, and on whichever hubs answer.
  Task<> undo(const fleet::RolloutPlan& failed) {
    co_await store_->read_again();
    if (store_->history().empty() || store_->history().latest()->revision != failed.revision)
      co_return session_.warn(fmt::format("revision {} is not the latest, so it is not rolled back", failed.revision));
    std::optional<fleet::Audience> chosen;
    while (const auto shipment = co_await prepare_rollback(*store_, std::nullopt, chosen)) {
      auto found = co_await preflight(*store_, *shipment, true);
      if (!found) break;
      session_.tell(admin::Notice::step,
                    fmt::format("rolling back to the content of revision {}", *shipment->rollback_to));
      const RolloutOutcome outcome =
          co_await roll_out(*store_, *shipment, found->plan, {0s, parsed_.pace.timeout, true});
      if (outcome.has_written) result_["rolledBackAs"] = found->plan.revision;
      if (shipment->others.empty()) break;
      chosen = fleet::Audience::naming(shipment->others);
    }
  }

  admin::FleetSession& session_;
  const Options& options_;
  RolloutOptions parsed_;
  std::optional<AppStore> store_;
  std::optional<fleet::Audience> audience_;
  int status_ = fine;
  Json result_ = empty_result(options_);
};

}  // namespace

Task<int> fleet_apply(admin::FleetSession& session, const Options& options) {
  const auto parsed = rollout_options(options);
  if (!parsed) co_return complain(misuse, parsed.error().message);
  auto package = read_input_files(options.files).and_then(fleet::Package::of_files);
  if (package) co_return co_await AppCommand(session, options, *parsed).apply(std::move(*package));
  session.error(package.error().message);
  co_return conclude(session, options, empty_result(options));
}

Task<int> fleet_rollback(admin::FleetSession& session, const Options& options) {
  const auto parsed = rollout_options(options);
  if (!parsed) co_return complain(misuse, parsed.error().message);
  co_return co_await AppCommand(session, options, *parsed).roll_back();
}

Task<int> fleet_delete(admin::FleetSession& session, const Options& options) {
  const auto parsed = rollout_options(options);
  if (!parsed) co_return complain(misuse, parsed.error().message);
  co_return co_await AppCommand(session, options, *parsed).remove();
}

}  // namespace hubtether::cli
