#include "api/server.h"

#include "api/patches.h"
#include "hubtether/core/text.h"

namespace hubtether::sim {
namespace {

Answer showing(const Version& version) { return {200, version.object.dump(), {&version}}; }
Answer not_served() { return refusal(404, "NotFound", "the server could not find the requested resource"); }
Answer not_found(const std::string& name) { return refusal(404, "NotFound", name + " not found", name); }
Answer conflict(const std::string& why) { return refusal(409, "Conflict", "Operation cannot be fulfilled: " + why); }
Answer expired() { return refusal(410, "Expired", "too old resource version"); }

Answer discovery(const std::string& api_version) {
  Json resources;
  for (const Kind* kind : all_kinds) {
    if (kind->api_version != api_version) continue;
    resources.push_back({{"name", kind->plural},
                         {"kind", kind->name},
                         {"namespaced", kind->namespaced},
                         {"verbs", {"create", "delete", "get", "list", "patch", "update", "watch"}}});
  }
  if (resources.is_null()) return not_served();
  return {200, Json{{"kind", "APIResourceList"}, {"groupVersion", api_version}, {"resources", resources}}.dump()};
}

std::string event_line(const std::string& type, const std::string& object) {
  return R"({"type":")" + type + R"(","object":)" + object + "}\n";
}

Json list_item(const Version& version, bool metadata_only) {
  if (metadata_only) {
    return {{"apiVersion", "meta.k8s.io/v1"},
            {"kind", "PartialObjectMetadata"},
            {"metadata", at(version.object, "metadata")}};
  }
  Json item = version.object;
  if (!version.address.kind->custom) {
    item.erase("apiVersion");
    item.erase("kind");
  }
  return item;
}

// Whether `given` has this field of the metadata, with another value than the live object's.
bool differs(const Json& given, const Version& live, const char* field) {
  return !text_at(given, field).empty() && at(given, field) != at(live.object, "metadata", field);
}

void copy_member(const Json& from, Json& to, const char* name) {
  if (from.contains(name)) {
    to[name] = from[name];
  } else {
    to.erase(name);
  }
}

// Sets what a client cannot choose.
void fill_in(Json& object, const Address& address, const Json& live) {
  object["apiVersion"] = address.kind->api_version;
  object["kind"] = address.kind->name;
  Json& metadata = object["metadata"];
  metadata["name"] = address.name;
  if (address.kind->namespaced) metadata["namespace"] = address.ns;
  for (const char* field : {"uid", "resourceVersion", "creationTimestamp"}) {
    copy_member(at(live, "metadata"), metadata, field);
  }
  if (address.kind->custom) {
    const bool new_spec = live.is_null() || at(live, "spec") != at(object, "spec");
    metadata["generation"] = integer(at(live, "metadata", "generation")) + (new_spec ? 1 : 0);
  }
}

const Json& object_of(const Version* version) {
  static const Json none;
  return version != nullptr ? version->object : none;
}

}  // namespace

Answer ApiServer::serve(const Call& call) {
  if (call.verb == Verb::unknown) return not_served();
  if (call.verb == Verb::discover) return discovery(call.api_version);
  if (call.verb == Verb::list) return list(call);
  if (call.verb == Verb::create) return create(call);
  const Version* live = store_.find(call.query);
  if (live == nullptr && call.verb != Verb::apply) return not_found(call.query.name);
  if (call.verb == Verb::get) return showing(*live);
  return call.verb == Verb::remove ? remove(call, *live) : change(call, live);
}

// A continue token is "resourceVersion/items already sent".
Answer ApiServer::list(const Call& call) const {
  Serial revision = store_.revision();
  std::size_t next = 0;
  if (call.is_later_page()) {
    const auto token = split(call.parameter("continue"), '/');
    revision = store_.revision_of(std::string(token.front()));
    next = parse_unsigned(token.back()).value_or(0);
    if (store_.has_expired(revision)) return expired();
  }
  const std::vector<const Version*> all = store_.list(call.query, revision);
  const auto limit = parse_unsigned(call.parameter("limit"));
  const std::size_t page_size = limit ? std::min<std::size_t>(*limit, page_size_) : all.size();

  Answer answer{.revision = revision};
  Json page = {{"items", Json::array()}};
  for (; next < all.size() && answer.objects.size() < page_size; ++next) {
    answer.objects.push_back(all[next]);
    page["items"].push_back(list_item(*all[next], call.metadata_only));
  }
  page["apiVersion"] = call.metadata_only ? "meta.k8s.io/v1" : call.api_version;
  page["kind"] = std::string(call.metadata_only ? "PartialObjectMetadata" : call.query.kind->name) + "List";
  page["metadata"]["resourceVersion"] = store_.resource_version(revision);
  answer.has_more_pages = next < all.size();
  if (answer.has_more_pages) page["metadata"]["continue"] = sentence(store_.resource_version(revision), '/', next);
  answer.body = page.dump();
  return answer;
}

Answer ApiServer::create(const Call& call) {
  Address address{call.query.kind, call.query.ns, call.query.name};
  if (address.name.empty()) {
    address.name = text_at(call.body, "metadata", "generateName") + std::to_string(store_.revision());
  }
  if (store_.find(address) != nullptr) return refusal(409, "AlreadyExists", address.name + " already exists");
  return commit(call, address, call.body);
}

Answer ApiServer::change(const Call& call, const Version* live) {
  Json object = call.body;
  if (call.verb == Verb::merge_patch) {
    object = live->object;
    object.merge_patch(call.body);
  } else if (call.verb == Verb::json_patch) {
    auto patched = json_patched(live->object, call.body);
    if (!patched) return refusal(422, "Invalid", "the server rejected our request due to an error in our request");
    object = std::move(*patched);
  }

  const Json& preconditions = at(object, "metadata");
  if (live == nullptr) {
    if (preconditions.contains("uid")) return conflict("a uid was given, and no existing object was found");
  } else if (differs(preconditions, *live, "resourceVersion")) {
    return conflict("the object has been modified");
  } else if (differs(preconditions, *live, "uid")) {
    return call.verb == Verb::update ? conflict("the uid does not match")
                                     : refusal(422, "Invalid", "metadata.uid: field is immutable");
  }
  if (call.verb == Verb::apply) object = applied(object_of(live), call.body, call.parameter("fieldManager"));
  return commit(call, call.query, std::move(object));
}

Answer ApiServer::remove(const Call& call, const Version& live) {
  const Json& preconditions = at(call.body, "preconditions");
  if (differs(preconditions, live, "uid") || differs(preconditions, live, "resourceVersion")) {
    return conflict("a precondition failed");
  }
  Answer answer{200, R"({"apiVersion":"v1","kind":"Status","status":"Success"})"};
  if (!call.is_dry_run()) answer.objects = {&store_.erase(live, call.writer)};
  return answer;
}

Answer ApiServer::commit(const Call& call, const Address& address, Json object) {
  const Version* current = store_.find(address);
  const Json& live = object_of(current);
  if (call.subresource == "status") {
    const Json written = std::exchange(object, live);
    copy_member(written, object, "status");
  } else if (address.kind->custom) {
    copy_member(live, object, "status");
  }
  fill_in(object, address, live);
  // Fields are tracked only on objects that someone has applied or that people write, which spares the Lease the cost.
  if (call.verb != Verb::apply && at(live, "metadata").contains("managedFields")) {
    track_update(live, object, call.parameter("fieldManager"));
  }
  if (object == live) return showing(*current);
  if (call.is_dry_run()) return {200, object.dump()};
  return showing(store_.put(address, std::move(object), call.writer));
}

void ApiServer::put(const Address& address, Json object) {
  const Json& live = object_of(store_.find(address));
  fill_in(object, address, live);
  track_update(live, object, "kubectl");
  if (object != live) store_.put(address, std::move(object), someone_else);
}

void ApiServer::erase(const Address& address) {
  if (const Version* live = store_.find(address)) store_.erase(*live, someone_else);
}

std::optional<Answer> ApiServer::watch_event(const Query& query, const Version& change) const {
  const bool was_selected = query.matches(change.previous);
  if (query.matches(&change)) {
    return Answer{200, event_line(was_selected ? "MODIFIED" : "ADDED", change.object.dump()), {&change}};
  }
  if (!was_selected) return std::nullopt;
  // An object that leaves the selector is shown as it last matched, with the new resourceVersion.
  Json last = change.previous->object;
  last["metadata"]["resourceVersion"] = store_.resource_version(change.serial);
  return Answer{200, event_line("DELETED", last.dump()), {&change}};
}

Answer ApiServer::bookmark(const Query& query) const {
  const Json object = {{"apiVersion", query.kind->api_version},
                       {"kind", query.kind->name},
                       {"metadata", {{"resourceVersion", store_.resource_version(store_.revision())}}}};
  return {200, event_line("BOOKMARK", object.dump())};
}

Answer ApiServer::expiry_event() { return {410, event_line("ERROR", expired().body)}; }

}  // namespace hubtether::sim
