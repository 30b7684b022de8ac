#include "hubtether/kube/list.h"

#include <fmt/core.h>

#include <algorithm>

namespace hubtether::kube {
namespace {

constexpr int largest_page = 500;
constexpr int max_stalls = 4;  // attempts in a row that bring no object
constexpr int max_objects = 1'000'000;
// An API server cuts off an answer after a minute.
constexpr Duration slow_page = 20s, quick_page = 2s;
constexpr const char* metadata_list =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

std::string name_selector(const std::string& name) {
  std::string selector = "metadata.name=";
  for (const char c : name) selector += c == ',' || c == '=' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return selector;
}

// One attempt at one page.
struct Page {
  Result<Json> envelope;
  int objects = 0;  // that arrived whole
  bool began = false;
  Duration took{};

  bool lost_connection() const {
    return !envelope && (envelope.error().fault == Fault::network || envelope.error().fault == Fault::replaced);
  }
};

int next_page_size(int size, const Page& page) {
  if (page.lost_connection() && page.began) return std::max(std::min(size, page.objects) / 2, 1);
  if (page.took > slow_page) return std::max(std::min(size, page.envelope ? page.objects : size) / 2, 1);
  return page.envelope && page.took < quick_page ? std::min(size * 4, largest_page) : size;
}

Task<Page> read_page(Client& client, Call call, ListOptions options, int skip, ObjectSink sink, Stop stop) {
  Page page;
  ListSplitter items(net::max_message_size,
                     [&](Json item) { return ++page.objects <= skip ? Result<>() : sink(std::move(item)); });
  const MonoTime began = runtime::now();
  net::Stream body{.receive = [&](std::string_view bytes) { return items.feed(bytes); },
                   .timeout = options.page_timeout,
                   .opened = [&] { page.began = true; },
                   .patience = options.urgent ? 0s : options.page_timeout};
  const auto read = co_await client.stream(std::move(call), std::move(body), stop);
  page.envelope = read.and_then([&] { return items.finish(); });
  page.took = runtime::now() - began;
  co_return page;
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
  const std::string list_name = collection_url(resource, query, options.metadata_only ? "metadata" : "");
  std::string next;
  int repeats = 0;  // how many objects after `next` have been handed over already
  for (int asked = 0, stalls = 0; asked < max_objects;) {
    const auto shrunk = client.page_sizes().find(list_name);
    const int size = shrunk != client.page_sizes().end() ? shrunk->second : largest_page;
    asked += size;
    const std::string parameters =
        fmt::format("limit={}{}{}", size, next.empty() ? "" : "&continue=", percent_encode(next));
    Call call{
        .path = collection_url(resource, query, parameters), .timeout = options.page_timeout, .urgent = options.urgent};
    if (options.metadata_only) call.accept = metadata_list;
    const auto take = [&](Json item) { return with_type(std::move(item), resource).and_then(sink); };
    const Page page = co_await read_page(client, std::move(call), options, repeats, take, stop);
    client.page_sizes()[list_name] = next_page_size(size, page);
    if (client.page_sizes()[list_name] == largest_page) client.page_sizes().erase(list_name);

    // A later page is part of a snapshot, so it can be asked for again.
    stalls = page.envelope || page.objects > repeats ? 0 : stalls + 1;
    if (page.lost_connection() && !next.empty() && !options.urgent && stalls < max_stalls) {
      repeats = std::max(repeats, page.objects);
      continue;
    }
    if (!page.envelope) co_return fail(page.envelope.error());
    repeats -= std::min(repeats, page.objects);
    next = text_at(*page.envelope, "metadata", "continue");
    if (next.empty()) co_return version_of(*page.envelope);
  }
  co_return fail(fmt::format("the list has not ended after pages for {} objects", max_objects));
}

}  // namespace hubtether::kube
