// A consistent list of one collection, page by page. Pages shrink while the link is slow.
#pragma once

#include "hubtether/kube/client.h"
#include "hubtether/kube/framing.h"

namespace hubtether::kube {

struct Query {
  std::string api_version, kind, ns, label_selector;
  std::string name;  // empty for all
  std::string field_selector;
  bool any_spelling = false;  // of the kind
  auto operator<=>(const Query&) const = default;
};

struct ListOptions {
  Duration page_timeout = 60s;  // the longest stall; if urgent, the limit for the whole page
  bool urgent = false;          // as in Call
  bool metadata_only = false;
};

// Hands over one object at a time, each with its apiVersion and kind. Returns the list's resourceVersion.
Task<Result<std::string>> list(Client& client, Resource resource, Query query, ObjectSink sink, Stop stop,
                               ListOptions options);

// The path and query of a list or a watch.
std::string collection_url(const Resource& resource, const Query& query, const std::string& parameters);

// Items of built-in kinds come without apiVersion and kind.
Result<Json> with_type(Json object, const Resource& resource);

}  // namespace hubtether::kube
