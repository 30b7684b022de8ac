// What became of a request: its conditions Valid and Executed.
#pragma once

#include "hubtether/core/json.h"
#include "hubtether/core/text.h"
#include "hubtether/core/time.h"

namespace hubtether {

struct RequestOutcome {
  bool valid = true, executed = false;
  std::string reason, message;

  bool operator==(const RequestOutcome&) const = default;
};

// To a request on a hub, as the state and the report have it.
struct RequestAnswer {
  std::string id, type;
  WallTime created;  // of the request
  RequestOutcome outcome;

  Json to_json() const {
    return {{"id", id},
            {"type", type},
            {"created", format_time(created, 3)},
            {"valid", outcome.valid},
            {"executed", outcome.executed},
            {"reason", outcome.reason},
            {"message", shorten(outcome.message, 300)}};
  }

  static RequestAnswer from_json(const Json& json) {
    return {shorten(text_at(json, "id"), 63),
            shorten(text_at(json, "type"), 40),
            parse_time(text_at(json, "created")).value_or(WallTime{}),
            {is_true(at(json, "valid")), is_true(at(json, "executed")), shorten(text_at(json, "reason"), 40),
             shorten(text_at(json, "message"), 300)}};
  }

  bool operator==(const RequestAnswer&) const = default;
};

}  // namespace hubtether
