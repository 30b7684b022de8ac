#include "hubtether/kube/list.h"

#include <fmt/core.h>

namespace hubtether::kube {
namespace {

constexpr int page_size = 500;
constexpr int max_pages = 2000;
constexpr const char* metadata_list =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

std::string name_selector(const std::string& name) {
  std::string selector = "metadata.name=";
  for (const char c : name) selector += c == ',' || c == '=' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return selector;
}

}  // namespace

std::string collection_url(const Resource& resource, const Query& query, const std::string& parameters) {
  std::string url = resource.path(query.ns) + "?" + parameters;
  if (!query.label_selector.empty()) url += "&labelSelector=" + percent_encode(query.label_selector);
  std::vector<std::string> fields;
  if (!query.name.empty()) fields.push_back(name_selector(query.name));
  if (!query.field_selector.empty()) fields.push_back(query.field_selector);
  return fields.empty() ? url : url + "&fieldSelector=" + percent_encode(join(fields, ","));
}

Result<Json> with_type(Json object, const Resource& resource) {
  if (name_of(object).empty()) return fail("the server sent an object with no name");
  object["apiVersion"] = resource.api_version;
  object["kind"] = resource.kind;
  return object;
}

Task<Result<std::string>> list(Client& client, Resource resource, Query query, ObjectSink sink, Stop stop,
                               ListOptions options) {
  std::string next;
  for (int page = 0; page < max_pages; ++page) {
    ListSplitter items(net::max_message_size,
                       [&](Json item) { return with_type(std::move(item), resource).and_then(sink); });
    const std::string parameters =
        fmt::format("limit={}{}{}", page_size, next.empty() ? "" : "&continue=", percent_encode(next));
    Call call{
        .path = collection_url(resource, query, parameters), .timeout = options.page_timeout, .urgent = options.urgent};
    if (options.metadata_only) call.accept = metadata_list;
    net::Stream body{[&](std::string_view bytes) { return items.feed(bytes); }, options.page_timeout};
    const auto read = co_await client.stream(std::move(call), std::move(body), stop);
    const auto envelope = read.and_then([&] { return items.finish(); });
    if (!envelope) co_return fail(envelope.error());
    next = text_at(*envelope, "metadata", "continue");
    if (next.empty()) co_return version_of(*envelope);
  }
  co_return fail(fmt::format("the list has more than {} pages", max_pages));
}

}  // namespace hubtether::kube
