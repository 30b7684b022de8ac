#include "hubtether/daemon/reports.h"

#include <algorithm>

namespace hubtether::daemon {
namespace {

constexpr Duration look_spacing = 1s, longest_look_spacing = 10s;
constexpr Duration behind_the_switch = 100ms;  // lets a switch's own writes go first
constexpr Duration wait_for_health = 800ms;
constexpr Duration sign_off_timeout = 300ms;  // a handover of the Lease waits for it
constexpr std::size_t reasons_of_a_kind = 3;

hub::WorkerReport::Hub hub_report(const HubStatus& status, const election::Hub& settings) {
  const election::HubVerdict verdict = status.judgement.verdict;
  hub::WorkerReport::Hub hub{
      .settings = settings,
      .verdict = std::string(to_string(verdict)),
      .sources_readable = status.sources_readable,
      .detail = election::can_be_followed(verdict) ? status.sources_error : status.judgement.detail,
      .report_error = status.report_error.value_or(""),
      .mailbox_error = status.mailbox_error,
      .authorities = status.authorities,
      .generation = status.generation};
  if (const auto& forecast = status.forecast) {
    hub.forecast = {forecast->changes, forecast->rollbacks,   forecast->prunes,
                    forecast->lacks,   forecast->first_older, forecast->first_lacking};
  }
  return hub;
}

// Short-lived tokens of pods and plugins are left out, as they would always be the first to expire.
void add_credential(hub::WorkerReport& report, const std::string& cluster, const CredentialStatus& credential,
                    bool is_renewed_by_agent) {
  if (credential.renews && !is_renewed_by_agent && credential.renewal_error.empty()) return;
  if (credential.expires && (!report.credential_expires || *credential.expires < *report.credential_expires))
    report.credential_expires = credential.expires;
  if (report.renewal_error.empty() && !credential.renewal_error.empty())
    report.renewal_error = cluster + ": " + credential.renewal_error;
}

// The first of every rule and state comes before the second of any, so that one flood hides nothing else.
std::vector<hub::WorkerReport::Reason> first_reasons(const std::vector<const RuleStatus*>& rules) {
  std::array<std::vector<hub::WorkerReport::Reason>, reasons_of_a_kind> by_rank;
  for (const RuleStatus* rule : rules) {
    if (!rule->report.error.empty()) by_rank[0].push_back({rule->name, "", "failed", rule->report.error});
    std::map<plan::State, std::size_t> seen;
    for (const report::Problem& problem : rule->report.problems) {
      if (const std::size_t rank = seen[problem.state]++; rank < by_rank.size())
        by_rank.at(rank).push_back(
            {rule->name, problem.object, std::string(to_string(problem.state)), problem.message});
    }
  }
  std::vector<hub::WorkerReport::Reason> reasons;
  for (auto& rank : by_rank) std::ranges::move(rank, std::back_inserter(reasons));
  reasons.resize(std::min(reasons.size(), hub::max_reasons));
  return reasons;
}

std::vector<AppStatus> apps_of(const std::vector<const RuleStatus*>& rules) {
  std::vector<AppStatus> apps;
  for (const RuleStatus* rule : rules) std::ranges::copy(rule->report.apps, std::back_inserter(apps));
  std::ranges::sort(apps, {}, [](const AppStatus& app) {
    return std::tuple(app.wanted == 0, app.state == AppStatus::deleted, app.name, app.rule);
  });
  return apps;
}

hub::WorkerReport report_of(const Status& status, const config::Config& config) {
  const election::Settings settings = config.election_settings();
  hub::WorkerReport report{.phase = std::string(to_string(status.phase)),
                           .active = status.active.value_or(""),
                           .reason = status.reason,
                           .pin = status.pin ? status.pin->hub : "",
                           .split_brain = status.split_brain,
                           .newest_claim = status.newest_claim,
                           .elected = status.elected,
                           .version = HUBTETHER_VERSION,
                           .config_error = status.config_error,
                           .leftovers = status.leftovers,
                           .answers = status.answers,
                           .holds_id = status.holds_id,
                           .kept_sources = status.kept.count,
                           .kept_error = status.kept.error,
                           .updates = status.updates};
  for (std::size_t hub = 0; hub < status.hubs.size(); ++hub) {
    report.hubs.push_back(hub_report(status.hubs[hub], settings.hubs[hub]));
    add_credential(report, status.hubs[hub].name, status.hubs[hub].credential, config.hubs[hub].renew);
  }
  add_credential(report, "the worker", status.worker_credential, config.worker.renews());
  std::vector<const RuleStatus*> rules;
  for (const RuleStatus& rule : status.rules) {
    rules.push_back(&rule);
    for (const plan::State state : plan::all_states) report.objects += rule.report.count(state);
    report.pending += rule.report.count(plan::State::pending);
    report.failed += rule.report.count(plan::State::failed);
    report.held += rule.report.count(plan::State::held);
    report.unhealthy += rule.report.unhealthy;
  }
  if (status.publish) {
    rules.push_back(&*status.publish);
    report.failed += status.publish->report.count(plan::State::failed);
  }
  report.reasons = first_reasons(rules);
  report.apps = apps_of(rules);
  return report;
}

}  // namespace

Reports::Reports(const config::Config& config, HubRegistry& hubs, std::function<Status()> status, Scope& parent)
    : config_(config), status_(std::move(status)), scope_(parent) {
  for (const config::Hub& hub : config.hubs) {
    reporters_.emplace_back(hub::Reporter::Settings{hub.name, config.record.ns, config.record.name},
                            hubs.client(hub.name), scope_);
  }
  scope_.spawn(follow_status());
}

Task<> Reports::follow_status() {
  // A new session knows nothing yet, and its predecessor may have reported a moment ago.
  co_await runtime::sleep(look_spacing, scope_.token());
  MonoTime handed_at;
  std::string handed_active;
  while (!scope_.stopped() && !signed_off_at_) {
    const MonoTime began = runtime::now();
    hub::WorkerReport report = report_of(status_(), config_);
    app_clock_.note(*report.apps, began);
    // Building the status visits every object, so report less often when that is slow, as in a large first sync.
    const Duration rest = std::min<Duration>(50 * (runtime::now() - began), longest_look_spacing);
    may_look_at_ = began + rest;
    // A hub gets one report a second. It is not spent on a new revision that may be healthy in a moment.
    const auto arrived = app_clock_.arriving_since();
    const bool waits = arrived && began < *arrived + wait_for_health && began < handed_at + 2 * look_spacing &&
                       report.active == handed_active;
    const Duration spacing = std::max(rest, waits ? behind_the_switch : look_spacing);
    if (!waits) {
      for (hub::Reporter& reporter : reporters_) reporter.set(report);
      handed_at = began;
      handed_active = report.active;
    }
    if (co_await changed_.wait(scope_.token(), spacing) && !waits)
      co_await runtime::sleep(behind_the_switch, scope_.token());
  }
}

void Reports::sign_off() {
  if (signed_off_at_) return;
  signed_off_at_ = runtime::now();
  hub::WorkerReport report = report_of(status_(), config_);
  report.stopped = true;
  for (hub::Reporter& reporter : reporters_) reporter.set(report);
}

Task<> Reports::close() {
  while (signed_off_at_ && runtime::now() < *signed_off_at_ + sign_off_timeout &&
         !std::ranges::all_of(reporters_, &hub::Reporter::has_ended)) {
    co_await runtime::sleep(5ms, {});
  }
  co_await scope_.close();
}

}  // namespace hubtether::daemon
