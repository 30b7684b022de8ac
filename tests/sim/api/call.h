// A request to an API server and its answer, with their meaning spelled out for the server and for the judge.
#pragma once

#include <optional>

#include "api/store.h"

namespace hubtether::sim {

enum class Verb { unknown, discover, get, list, watch, create, update, merge_patch, json_patch, apply, remove };

struct Call {
  Verb verb = Verb::unknown;
  std::string api_version;
  Query query;
  std::string subresource;
  std::map<std::string, std::string, std::less<>> parameters;
  bool metadata_only = false;
  Json body;
  Writer writer = someone_else;

  const std::string& parameter(std::string_view name) const;  // or ""
  bool is_dry_run() const { return !parameter("dryRun").empty(); }
  bool is_later_page() const { return !parameter("continue").empty(); }
  bool writes() const { return verb >= Verb::create && !is_dry_run(); }
};

struct HttpRequest {
  std::string_view method, target, accept, content_type, body;
};

Call parse_call(const HttpRequest& request, Writer writer);

struct Answer {
  int status = 200;
  std::string body;
  std::vector<const Version*> objects;  // what the body shows; for a write, the version that it left
  bool has_more_pages = false;
  Serial revision = 0;  // of a list
  std::optional<Duration> retry_after;

  bool ok() const { return status / 100 == 2; }
};

// A Status object. A 404 speaks of one object only if it has that object's name.
Answer refusal(int status, const std::string& reason, const std::string& message, const std::string& name = "");

}  // namespace hubtether::sim
