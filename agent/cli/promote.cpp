// `promote`: writes a claim, as a hub's own controller would at a promotion.
#include <fmt/core.h>

#include <deque>

#include "admin.h"
#include "commands.h"
#include "hubtether/hub/record.h"
#include "hubtether/rules/objects.h"
#include "hubtether/state/store.h"
#include "output.h"

namespace hubtether::cli {
namespace {

// A claim written through the wrong kubeconfig would land on the wrong cluster, so it must be shown to lead to this
// hub.
Result<kube::Access> administrator_access(const config::Config& config, const config::Hub& hub,
                                          const Options& options) {
  auto access = own_access(options);
  if (!access) return access;
  const Url& endpoint = access->route.endpoint;
  if (endpoint == hub.access.route.endpoint) {
    const auto own_proxy = access->route.proxy;
    access->route = hub.access.route;
    if (own_proxy) access->route.proxy = own_proxy;
    return access;
  }
  const bool another_hub =
      std::ranges::any_of(config.hubs, [&](const auto& other) { return other.access.route.endpoint == endpoint; });
  if (!another_hub && net::share_a_certificate(ca_of(*access).value_or(""), ca_of(hub.access).value_or("")))
    return access;
  return fail(fmt::format("{} is a kubeconfig for {}, which is not {}", access->kubeconfig, endpoint.str(), hub.name));
}

class Promotion {
 public:
  Promotion(const config::Config& config, const Options& options, const kube::Access& access)
      : config_(config), all_(options.all), target_(*config.find_hub(options.hub)) {
    for (const config::Hub& hub : config.hubs) {
      hubs_.emplace_back(hub.name, hub.name == options.hub ? access : hub.access, net::Peer::hub, scope_);
    }
    if (config.worker.access) worker_.emplace(*config.worker.access, net::Peer::worker, scope_);
  }

  // What was written, and what went wrong.
  Task<Result<Json>> run() {
    auto outcome = co_await write_claims();
    co_await scope_.close();
    co_return outcome;
  }

 private:
  void outbid(const std::optional<election::Claim>& claim) {
    if (claim) newest_ = std::max(newest_, claim->updated);
  }

  Task<Result<std::vector<Json>>> records_on(std::size_t hub, bool all) {
    std::vector<Json> records;
    if (all) {
      const kube::Client::Lookup lookup{config_.election.timeout};
      const auto resource =
          co_await hubs_[hub].client().discover(config_.record.api_version, config_.record.kind, {}, lookup);
      if (!resource) co_return fail(resource.error());
      const auto keep = [&](Json record) {
        if (!is_terminating(record)) records.push_back(std::move(record));
        return Result<>();
      };
      const kube::ListOptions options{.page_timeout = hub == target_ ? 60s : config_.election.timeout};
      const auto listed =
          co_await kube::list(hubs_[hub].client(), *resource, {.ns = config_.record.ns}, keep, {}, options);
      if (!listed) co_return fail(listed.error());
    } else {
      auto reading =
          co_await hub::read_record(hubs_[hub].client(), config_.record.query(), config_.election.timeout, {});
      if (reading.object.is_null()) co_return fail(reading.error.value_or(Error{reading.observation.detail}));
      records.push_back(std::move(reading.object));
    }
    for (const Json& record : records) {
      const election::Record read = election::read_record(record);
      outbid(read.field_claim);
      outbid(read.annotation_claim);
    }
    co_return records;
  }

  // The hub that is down is the one whose claim matters most, and the worker remembers it.
  Task<> read_other_claims(Json& warnings) {
    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
      if (hub == target_) continue;
      auto records = co_await records_on(hub, all_);
      if (!records && all_ && records.error().status == 403) records = co_await records_on(hub, false);
      if (!records)
        warnings.push_back("cannot read the claim on " + config_.hubs[hub].name + ": " + records.error().message);
    }
    if (!worker_) co_return;
    const auto state = co_await state::StateStore(*worker_, config_.worker.ns).load({});
    if (!state) co_return;
    newest_ = std::max(newest_, state->memory.newest_claim());
  }

  Task<Result<Json>> write_claims() {
    const config::Hub& hub = config_.hubs[target_];
    const auto records = co_await records_on(target_, all_);
    if (!records) co_return fail(hub.name, records.error());
    if (records->empty()) co_return fail(hub.name + " has no " + config_.record.kind);
    Json outcome = {
        {"hub", hub.name}, {"records", Json::array()}, {"warnings", Json::array()}, {"errors", Json::array()}};
    co_await read_other_claims(outcome["warnings"]);

    const WallTime date = election::date_after(newest_, runtime::wall_time());
    const election::Claim claim = election::claim_of(config_.election_settings().hubs[target_], date);
    std::string ca = ca_of(hub.access).value_or("");
    if (ca.empty()) ca = ca_of(hubs_[target_].client().credentials().access()).value_or("");
    outcome["lastUpdated"] = format_time(date);
    for (const Json& record : *records) {
      const kube::Query place{config_.record.api_version, config_.record.kind, config_.record.ns, "", name_of(record)};
      const auto written = co_await hubs_[target_].write_claim(place, election::read_record(record), claim, ca);
      if (written) {
        outcome["records"].push_back(name_of(record));
      } else {
        outcome["errors"].push_back(name_of(record) + ": " + written.error().message +
                                    (written.error().status == 403 ? "; give an administrator's --kubeconfig" : ""));
      }
    }
    co_return outcome;
  }

  const config::Config& config_;
  bool all_;
  std::size_t target_;
  Scope scope_;
  std::deque<Admin> hubs_;
  std::optional<kube::Client> worker_;
  std::optional<WallTime> newest_;  // of the claims that were read
};

}  // namespace

Task<int> promote(const config::Config& config, const Options& options) {
  const config::Hub& hub = config.hubs[*config.find_hub(options.hub)];
  const auto access = options.own_login ? administrator_access(config, hub, options) : hub.access;
  if (!access) co_return complain(misuse, access.error().message);
  Promotion promotion(config, options, *access);
  const auto outcome = co_await promotion.run();
  if (!outcome) co_return complain(finding, outcome.error().message);
  if (options.json()) {
    print_json(*outcome);
  } else {
    for (const Json& warning : at(*outcome, "warnings")) complain(fine, "warning: " + text(warning));
    for (const Json& record : at(*outcome, "records")) {
      print_line(
          fmt::format("{} now names itself on {}, dated {}", hub.name, text(record), text_at(*outcome, "lastUpdated")));
    }
    for (const Json& error : at(*outcome, "errors")) complain(finding, text(error));
  }
  co_return at(*outcome, "errors").empty() ? fine : finding;
}

}  // namespace hubtether::cli
