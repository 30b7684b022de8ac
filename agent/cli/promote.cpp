// `promote`: writes a claim, as a hub's own controller would at a promotion.
#include <fmt/core.h>

#include "commands.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/hub/record.h"
#include "hubtether/rules/objects.h"
#include "hubtether/state/store.h"
#include "output.h"

namespace hubtether::cli {
namespace {

std::string ca_of(const kube::Access& access) {
  kube::Material ca = access.login.ca;
  if (!access.kubeconfig.empty()) ca = kube::read_kubeconfig(access).value_or(kube::KubeContext{}).login.ca;
  return ca.file.empty() ? ca.content : read_file(ca.file).value_or("");
}

// A claim written through the wrong kubeconfig would land on the wrong cluster, so it must be shown to lead to this
// hub.
Result<kube::Access> administrator_access(const config::Config& config, const config::Hub& hub,
                                          const Options& options) {
  auto access = kube::access_by_kubeconfig(options.kubeconfig, options.context);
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
  if (!another_hub && net::share_a_certificate(ca_of(*access), ca_of(hub.access))) return access;
  return fail(fmt::format("{} is a kubeconfig for {}, which is not {}", options.kubeconfig, endpoint.str(), hub.name));
}

class Promotion {
 public:
  Promotion(const config::Config& config, const Options& options, const kube::Access& access)
      : config_(config), all_(options.all), target_(*config.find_hub(options.hub)) {
    for (const config::Hub& hub : config.hubs) {
      clients_.emplace_back(hub.name == options.hub ? access : hub.access, net::Peer::hub, scope_);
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
    // Whole seconds, as Kubernetes' own clients drop fractions when they rewrite a status.
    if (claim && claim->updated) date_ = std::max(date_, WallTime{claim->updated->seconds + 1});
  }

  Task<Result<std::vector<Json>>> records_on(std::size_t hub, bool all) {
    std::vector<Json> records;
    if (all) {
      const kube::Client::Lookup lookup{config_.election.timeout};
      const auto resource =
          co_await clients_[hub].discover(config_.record.api_version, config_.record.kind, {}, lookup);
      if (!resource) co_return fail(resource.error());
      const auto keep = [&](Json record) {
        if (!is_terminating(record)) records.push_back(std::move(record));
        return Result<>();
      };
      const kube::ListOptions options{.page_timeout = hub == target_ ? 60s : config_.election.timeout};
      const auto listed = co_await kube::list(clients_[hub], *resource, {.ns = config_.record.ns}, keep, {}, options);
      if (!listed) co_return fail(listed.error());
    } else {
      auto reading = co_await hub::read_record(clients_[hub], config_.record.query(), config_.election.timeout, {});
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
    for (std::size_t hub = 0; hub < clients_.size(); ++hub) {
      if (hub == target_) continue;
      auto records = co_await records_on(hub, all_);
      if (!records && all_ && records.error().status == 403) records = co_await records_on(hub, false);
      if (!records)
        warnings.push_back("cannot read the claim on " + config_.hubs[hub].name + ": " + records.error().message);
    }
    if (!worker_) co_return;
    const auto state = co_await state::StateStore(*worker_, config_.worker.ns).load({});
    if (!state) co_return;
    for (const auto& [name, seen] : state->memory.hubs) outbid(seen.claim);
  }

  Task<Result<Json>> patch(const std::string& path, const Json& body) {
    return clients_[target_].call({.method = "PATCH",
                                   .path = path + "?fieldManager=hubtether-promote",
                                   .body = dump(body),
                                   .content_type = kube::merge_patch},
                                  {});
  }

  // In the status where the kind has the field, and else in the annotation.
  Task<Result<>> write_claim(const kube::Resource& resource, const Json& record, const Json& claim) {
    const election::Record read = election::read_record(record);
    if (read.complete()) co_return fail("it has been relocated away from this hub");
    const std::string path = resource.path(config_.record.ns, name_of(record));
    const bool has_field = read.field_claim || group_of(resource.api_version) == group_of(config::Record{}.api_version);
    if (has_field ||
        (group_of(resource.api_version).find('.') != std::string::npos && resource.kind != "ClusterDeployment")) {
      const Json status = {{"status", {{"activeController", claim}}}};
      auto patched = co_await patch(path + "/status", status);
      if (!patched && patched.error().status == 404) patched = co_await patch(path, status);
      if (!patched && has_field) co_return fail(patched.error());
      if (patched && election::read_record(*patched).field_claim) co_return Result<>();
    }
    const Json annotation = {{"metadata", {{"annotations", {{marks::claim, dump(claim)}}}}}};
    const auto patched = co_await patch(path, annotation);
    co_return patched.map([](const Json&) {});
  }

  Task<Result<Json>> write_claims() {
    const config::Hub& hub = config_.hubs[target_];
    const auto records = co_await records_on(target_, all_);
    if (!records) co_return fail(hub.name, records.error());
    if (records->empty()) co_return fail(hub.name + " has no " + config_.record.kind);
    const auto resource = co_await clients_[target_].discover(config_.record.api_version, config_.record.kind, {});
    if (!resource) co_return fail(hub.name, resource.error());
    Json outcome = {
        {"hub", hub.name}, {"records", Json::array()}, {"warnings", Json::array()}, {"errors", Json::array()}};
    co_await read_other_claims(outcome["warnings"]);

    Json claim =
        election::to_json({hub.access.route.endpoint.str(), hub.identity.empty() ? hub.name : hub.identity, date_});
    const std::string configured_ca = ca_of(hub.access);
    claim["caBundle"] = base64_encode(
        configured_ca.empty() ? clients_[target_].credentials().current().tls.ca.value_or("") : configured_ca);
    outcome["lastUpdated"] = claim["lastUpdated"];
    for (const Json& record : *records) {
      const auto written = co_await write_claim(*resource, record, claim);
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
  std::deque<kube::Client> clients_;
  std::optional<kube::Client> worker_;
  WallTime date_{runtime::wall_time().seconds};
};

}  // namespace

Task<int> promote(const config::Config& config, const Options& options) {
  const config::Hub& hub = config.hubs[*config.find_hub(options.hub)];
  const auto access = options.kubeconfig.empty() ? hub.access : administrator_access(config, hub, options);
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
