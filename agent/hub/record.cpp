#include "hubtether/hub/record.h"

#include <fmt/core.h>

#include "hubtether/core/marks.h"

namespace hubtether::hub {
namespace {

using Answer = election::Observation::Answer;

Reading failed_reading(Error error) {
  const Answer answer = error.fault == Fault::certificate ? Answer::bad_certificate
                        : error.fault == Fault::credential || error.status == 401 || error.status == 403
                            ? Answer::unauthorized
                            : Answer::unreachable;
  return {{.answer = answer, .detail = error.message}, nullptr, std::move(error)};
}

Task<Result<std::vector<Json>>> find_records(kube::Client& hub, const kube::Query& record, Duration timeout,
                                             Stop stop) {
  const kube::Lookup lookup{.timeout = timeout, .urgent = true};
  const auto resource = co_await hub.discover(record.api_version, record.kind, stop, lookup);
  if (!resource) co_return fail(resource.error());
  if (resource->namespaced && record.ns.empty()) co_return fail(record.kind + " is namespaced: set cluster.namespace");
  std::vector<Json> found;
  if (record.name.empty()) {
    const auto keep = [&](Json object) {
      if (found.size() < 10) found.push_back(std::move(object));
      return Result<>();
    };
    const kube::ListOptions options{.page_timeout = timeout, .urgent = true};
    const auto listed = co_await kube::list(hub, *resource, record, keep, stop, options);
    co_return listed.map([&](const std::string&) { return std::move(found); });
  }
  auto object =
      co_await hub.call({.path = resource->path(record.ns, record.name), .timeout = timeout, .urgent = true}, stop);
  if (!object && object.error().fault != Fault::not_found) co_return fail(object.error());
  if (object && (name_of(*object) != record.name || text_at(*object, "kind") != record.kind)) {
    co_return fail("the answer is not the record");
  }
  if (object) found.push_back(std::move(*object));
  co_return found;
}

}  // namespace

Task<Reading> read_record(kube::Client& hub, const kube::Query& record, Duration timeout, Stop stop) {
  auto found = co_await find_records(hub, record, timeout, stop);
  if (!found) co_return failed_reading(found.error());
  Reading reading;
  election::Observation& seen = reading.observation;
  std::vector<std::string> names;
  for (Json& object : *found) {
    if (is_terminating(object)) {
      seen.saw_complete |= election::read_record(object).complete();
    } else {
      names.push_back(name_of(object));
      reading.object = std::move(object);
    }
  }
  if (names.size() == 1) {
    seen.answer = Answer::record;
    seen.record = election::read_record(reading.object);
    co_return reading;
  }
  reading.object = nullptr;
  seen.answer = names.empty() ? Answer::gone : Answer::ambiguous;
  if (!names.empty()) {
    seen.detail = fmt::format("more than one {} matches {}: {}", record.kind, record.label_selector, join(names, ", "));
  } else if (record.name.empty()) {
    seen.detail = fmt::format("no {} matches {}", record.kind, record.label_selector);
  } else {
    seen.detail =
        fmt::format("{} {} {}", record.kind, record.name, found->empty() ? "does not exist" : "is being deleted");
  }
  co_return reading;
}

std::vector<std::string> claim_warnings(const election::Settings& settings, const Json& record,
                                        const std::function<std::string(std::size_t)>& ca_of) {
  const Json stored = election::stored_claim(record);
  const auto claim = election::parse_claim(stored);
  const auto named = claim ? election::named_by(settings, *claim) : std::nullopt;
  std::vector<std::string> warnings;
  if (!named) return warnings;
  const election::Hub& hub = settings.hubs[*named];
  if (!same_endpoint(claim->endpoint, hub.endpoint)) {
    warnings.push_back(fmt::format("the claim gives {} the endpoint \"{}\"; the config's {} is used", hub.name,
                                   claim->endpoint, hub.endpoint));
  }
  const std::string& bundle = text_at(stored, "caBundle");
  const std::string ca = ca_of(*named);
  const std::string claimed = base64_decode(bundle).value_or("");
  if (!bundle.empty() && !ca.empty() && claimed != ca && !net::share_a_certificate(claimed, ca)) {
    warnings.push_back("the claim's caBundle differs from " + hub.name + "'s configured CA, which is used");
  }
  return warnings;
}

}  // namespace hubtether::hub
