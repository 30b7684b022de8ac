#include "hubtether/election/record.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "hubtether/core/marks.h"
#include "hubtether/core/planted.h"
#include "hubtether/core/text.h"

namespace hubtether::election {
namespace {

// Others can write to the record, and what is read from it goes into the stored state and into metrics.
constexpr std::size_t max_field = 512;

bool is_go_true(std::string_view value) {
  constexpr std::array<std::string_view, 6> spellings{"1", "t", "T", "true", "True", "TRUE"};
  return std::ranges::find(spellings, value) != spellings.end();
}

Json annotated_claim(const Json& object) {
  return parse_json(text_at(object, "metadata", "annotations", marks::claim)).value_or(Json());
}

Relocation parse_relocation(const std::string& value) {
  using Stage = Relocation::Stage;
  const auto parts = split(value, '/');
  Relocation relocation{.name = shorten(parts[0], max_field)};
  if (parts.size() != 2 || parts[0].empty()) return relocation;
  if (parts[1] == "outgoing") relocation.stage = Stage::outgoing;
  if (parts[1] == "incoming") relocation.stage = Stage::incoming;
  if (parts[1] == "complete") relocation.stage = Stage::complete;
  return relocation;
}

}  // namespace

bool Claim::beats(const Claim& other) const {
  return updated != other.updated ? updated > other.updated : identity < other.identity;
}

std::string Claim::str() const {
  return fmt::format("\"{}\" at {}, {}", identity, endpoint.empty() ? "no endpoint" : endpoint,
                     updated ? "dated " + format_time(*updated) : "with no valid date");
}

std::optional<Claim> parse_claim(const Json& claim) {
  Claim parsed{shorten(text_at(claim, "endpoint"), max_field), shorten(text_at(claim, "activeIdentity"), max_field),
               parse_time(text_at(claim, "lastUpdated"))};
  if (parsed.endpoint.empty() && parsed.identity.empty()) return std::nullopt;
  // A zone offset can push a time out of the years that can be written back.
  if (parsed.updated) {
    parsed.updated =
        std::clamp(*parsed.updated, *parse_time("0000-01-01T00:00:00Z"), *parse_time("9999-12-31T23:59:59.999999999Z"));
  }
  return parsed;
}

Json to_json(const Claim& claim) {
  Json json = {{"endpoint", claim.endpoint}, {"activeIdentity", claim.identity}};
  if (claim.updated) json["lastUpdated"] = format_time(*claim.updated, claim.updated->nanos == 0 ? 0 : 9);
  return json;
}

// Whole seconds, as Kubernetes' own clients drop fractions when they rewrite a status.
WallTime date_after(std::optional<WallTime> newest, WallTime now) {
  const std::int64_t last = parse_time("9999-12-31T23:59:59Z")->seconds;  // that can be written
  return {newest ? std::clamp(newest->seconds + 1, now.seconds, last) : now.seconds};
}

Record Record::essence() const {
  Record record = *this;
  record.relocation_failure.clear();
  for (auto* claim : {&record.field_claim, &record.annotation_claim}) {
    if (*claim) (*claim)->updated.reset();
  }
  return record;
}

Record read_record(const Json& object) {
  Record record{.field_claim = parse_claim(at(object, "status", "activeController")),
                .annotation_claim = parse_claim(annotated_claim(object))};
  const Json& annotations = at(object, "metadata", "annotations");
  const auto freeze_by = [&](const char* key) {
    record.freeze = fmt::format("{}: \"{}\"", key, shorten(text_at(annotations, key), max_field));
  };
  for (const char* pause : {"hive.openshift.io/syncset-pause", "hive.openshift.io/reconcile-pause"}) {
    if (is_go_true(text_at(annotations, pause))) freeze_by(pause);
  }
  if (annotations.contains(marks::relocate)) {
    record.relocation = parse_relocation(text_at(annotations, marks::relocate));
    freeze_by(marks::relocate);
  }
  for (const Json& condition : elements(at(object, "status", "conditions"))) {
    if (text_at(condition, "type") == "RelocationFailed" && text_at(condition, "status") == "True") {
      record.relocation_failure = shorten(text_at(condition, "reason"), max_field);
    }
  }
  if (is_planted(Plant::freeze)) record.freeze.clear();
  return record;
}

Json stored_claim(const Json& object) {
  const Json& field = at(object, "status", "activeController");
  return parse_claim(field) ? field : annotated_claim(object);
}

}  // namespace hubtether::election
