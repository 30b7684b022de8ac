#include "world/objects.h"

#include "hubtether/core/gzip.h"
#include "hubtether/core/text.h"
#include "world/revisions.h"

namespace hubtether::sim {
namespace {

constexpr const char* relocate_annotation = "hive.openshift.io/relocate";
constexpr const char* pause_annotation = "hive.openshift.io/syncset-pause";
constexpr const char* value_annotation = "values.hubtether.io/size";
constexpr const char* request_label = "hubtether.io/request";
constexpr std::size_t id_digits = 16, max_listing_size = 1 << 20;
constexpr std::array<std::string_view, 4> relocation_values{"", "move/outgoing", "move/incoming", "move/complete"};
constexpr std::array<std::string_view, 3> ring_values{"", "canary", "early"};

const Json& labels_of(const Json& object) { return at(object, "metadata", "labels"); }
const Json& annotations_of(const Json& object) { return at(object, "metadata", "annotations"); }

int content_of(const Json& object) {
  return static_cast<int>(parse_unsigned(text_at(object, "data", "content")).value_or(0));
}

int note_of(const Json& object) {
  return static_cast<int>(parse_unsigned(text_at(annotations_of(object), "note")).value_or(0));
}

std::optional<Rule> rule_called(const std::string& name) {
  const auto* const found = std::ranges::find(all_rules, name, rule_name);
  return found != all_rules.end() ? std::optional(*found) : std::nullopt;
}

void set_relocation(Json& object, Relocation relocation) {
  if (relocation == Relocation::none) return;
  object["metadata"]["annotations"][relocate_annotation] = relocation_values.at(static_cast<int>(relocation));
}

Json manifests_of(const Set& set, Rule rule) {
  Json manifests;
  for (const auto& [key, content] : set.contents) {
    manifests.emplace_back(manifest_for(key, content))["metadata"]["labels"]["rule"] = rule_name(rule);
  }
  return manifests;
}

void read_manifests(const Json& manifests, Set& set) {
  for (const Json& manifest : elements(manifests)) {
    set.contents[key_of({.name = text_at(manifest, "metadata", "name")})] = content_of(manifest);
  }
}

Json bundle_of(const Set& set, const Kind* kind) {
  Json object = bundle_with(manifests_of(set, Rule::bundle), kind);
  if (set.applies) object["metadata"]["labels"][bundle_label] = "yes";
  return object;
}

Json sync_set_of(const Set& set, const Kind* kind) {
  Json spec = {{"resourceApplyMode", set.upsert ? "Upsert" : "Sync"}};
  const char* const target = set.applies ? worker_name : "worker-2";
  if (kind == &sync_sets) {
    spec["clusterDeploymentRefs"][0]["name"] = target;
  } else {
    spec["clusterDeploymentSelector"]["matchLabels"]["worker"] = target;
  }
  if (!set.contents.empty()) spec["resources"] = manifests_of(set, Rule::sets);
  return {{"spec", spec}};
}

std::string describe_note(int note) { return note != 0 ? sentence(" with note ", note) : ""; }

std::string describe(const Record& record) {
  return sentence(
      record.claim ? sentence("names ", *record.claim) : "no claim", ' ',
      relocation_values.at(static_cast<int>(record.relocation)), record.paused ? " paused" : "",
      record.profile != Profile{}
          ? sentence(" ring=", ring_values.at(static_cast<int>(record.profile.ring)), " value=", record.profile.value)
          : "");
}

std::string describe(const Source& source) {
  return sentence('v', source.content, ' ', source.rule ? rule_name(*source.rule) : "deselected",
                  describe_note(source.note), source.relocating ? ", relocating" : "");
}

std::string describe(const Set& set) {
  std::string line = sentence(set.upsert ? "Upsert" : "Sync", set.applies ? "" : ", for another worker",
                              set.relocating ? ", relocating" : "");
  for (const auto& [key, content] : set.contents) line += sentence(", ", key, "=v", content);
  return line;
}

std::string describe(const Copy& copy) {
  return sentence('v', copy.content, ' ', copy.rule ? rule_name(*copy.rule) : "no rule", describe_note(copy.note),
                  copy.labelled ? "" : ", no label", copy.keep ? ", keep" : "");
}

std::string describe_value(ServerId server, const Version& version) {
  const auto& [kind, ns, name] = version.address;
  const Json& object = version.object;
  if (kind == &clusters) return describe(Record::from_json(object));
  if (Set::is_at(version.address)) return describe(Set::from_json(object));
  if (Revision::is_at(version.address)) return sentence(Revision::from_json(object));
  if (kind != &config_maps) return "";
  if (ns == copy_namespace(server) && is_shipped(key_of(version.address)))
    return sentence(Rendered::from_json(object), " of revision ", marked_revision(object));
  if (ns == source_namespace(server)) return describe(Source::from_json(object));
  if (ns == copy_namespace(server))
    return describe(Copy::from_json(object)) + ", " + text_at(object, "metadata", "uid");
  return name == state_name ? text_at(object, "data", "state.json") : at(object, "data").dump();
}

}  // namespace

Address record_address() { return {&clusters, source_namespace(0), worker_name}; }
Address source_address(ServerId server, Key key) {
  return {&config_maps, source_namespace(server), std::to_string(key)};
}
Address copy_address(ServerId server, Key key) { return {&config_maps, copy_namespace(server), std::to_string(key)}; }
Key key_of(const Address& address) { return parse_unsigned(address.name).value_or(0); }

Address state_address() { return {&config_maps, agent_namespace, state_name}; }

std::ostream& operator<<(std::ostream& out, const Content& content) {
  return out << 'v' << content.number << ' ' << rule_name(content.rule) << describe_note(content.note)
             << (content.keep ? " to keep" : "");
}

std::ostream& operator<<(std::ostream& out, const Claim& claim) {
  return out << server_name(claim.hub) << '@' << claim.date - Timeline::wall_time(Timeline::origin).seconds;
}

Record Record::from_json(const Json& object) {
  Record record{.paused = annotations_of(object).contains(pause_annotation)};
  if (const Json& claimed = at(object, "status", "activeController"); !claimed.is_null()) {
    record.claim = {hub_called(text_at(claimed, "activeIdentity")),
                    parse_time(text_at(claimed, "lastUpdated"))->seconds};
  }
  const auto* const value = std::ranges::find(relocation_values, text_at(annotations_of(object), relocate_annotation));
  record.relocation = static_cast<Relocation>(value - relocation_values.begin());
  const auto* const ring = std::ranges::find(ring_values, text_at(labels_of(object), "ring"));
  record.profile = {static_cast<Ring>(ring - ring_values.begin()),
                    static_cast<int>(parse_unsigned(text_at(annotations_of(object), value_annotation)).value_or(0))};
  return record;
}

Json Record::to_json(const Address& /*address*/) const {
  Json object;
  object["metadata"]["labels"]["worker"] = worker_name;
  if (claim) {
    object["status"]["activeController"] = {{"endpoint", endpoint_of(claim->hub)},
                                            {"activeIdentity", server_name(claim->hub)},
                                            {"lastUpdated", format_time({claim->date})}};
  }
  if (paused) object["metadata"]["annotations"][pause_annotation] = "true";
  set_relocation(object, relocation);
  if (profile.ring != Ring::none) object["metadata"]["labels"]["ring"] = ring_values.at(static_cast<int>(profile.ring));
  if (profile.value != 0) object["metadata"]["annotations"][value_annotation] = std::to_string(profile.value);
  return object;
}

Source Source::from_json(const Json& object) {
  return {content_of(object), rule_called(text_at(labels_of(object), "rule")),
          annotations_of(object).contains(relocate_annotation), note_of(object)};
}

Json Source::to_json(const Address& /*address*/) const {
  Json object;
  object["data"]["content"] = std::to_string(content);
  if (rule) object["metadata"]["labels"]["rule"] = rule_name(*rule);
  if (note != 0) object["metadata"]["annotations"]["note"] = std::to_string(note);
  set_relocation(object, relocating ? Relocation::outgoing : Relocation::none);
  return object;
}

bool Set::is_at(const Address& address) {
  return address.kind == &sync_sets || address.kind == &selector_sync_sets ||
         (address.ns == bundle_namespace && !Revision::is_at(address));
}

Rule Set::rule_at(const Address& address) { return address.ns == bundle_namespace ? Rule::bundle : Rule::sets; }

Set Set::from_json(const Json& object) {
  Set set{.relocating = annotations_of(object).contains(relocate_annotation)};
  if (object.contains("data")) {
    set.applies = labels_of(object).contains(bundle_label);
    read_manifests(manifests_in_bundle(object), set);
    return set;
  }
  const Json& spec = at(object, "spec");
  const auto& references = elements(at(spec, "clusterDeploymentRefs"));
  const std::string& target = references.empty() ? text_at(spec, "clusterDeploymentSelector", "matchLabels", "worker")
                                                 : text_at(references[0], "name");
  set.applies = target == worker_name;
  set.upsert = text_at(spec, "resourceApplyMode") == "Upsert";
  read_manifests(at(spec, "resources"), set);
  return set;
}

Json Set::to_json(const Address& address) const {
  Json object = rule_at(address) == Rule::bundle ? bundle_of(*this, address.kind) : sync_set_of(*this, address.kind);
  set_relocation(object, relocating ? Relocation::outgoing : Relocation::none);
  return object;
}

Json manifest_for(Key key, int content) {
  Json manifest{{"apiVersion", "v1"}, {"kind", "ConfigMap"}};
  manifest["metadata"] = {{"namespace", copy_namespace(worker)}, {"name", std::to_string(key)}};
  manifest["data"]["content"] = std::to_string(content);
  return manifest;
}

Json bundle_with(const Json& manifests, const Kind* kind) {
  const std::string file = Json{{"apiVersion", "v1"}, {"kind", "List"}, {"items", manifests}}.dump();
  Json object;
  object["data"]["all.json"] = kind == &secrets ? base64_encode(file) : file;
  return object;
}

Json manifests_in_bundle(const Json& object) {
  const std::string& file = text_at(object, "data", "all.json");
  return reparse(text_at(object, "kind") == secrets.name ? base64_decode(file).value() : file)["items"];
}

Copy Copy::from_json(const Json& object) {
  const Json& annotations = annotations_of(object);
  const std::string& ns = text_at(object, "metadata", "namespace");
  const std::string& name = text_at(object, "metadata", "name");
  return {.content = content_of(object),
          .labelled = ns == copy_namespace(worker) ? text_at(labels_of(object), "hubtether.io/agent") == agent_namespace
                                                   : text_at(labels_of(object), "hubtether.io/worker") == worker_name,
          .names_itself = text_at(annotations, "hubtether.io/object") == "ConfigMap " + ns + "/" + name,
          .keep = annotations.contains("hubtether.io/keep"),
          .rule = rule_called(text_at(annotations, "hubtether.io/rule")),
          .note = note_of(object)};
}

std::vector<Hold> Hold::listed_in(const Json& state) {
  const std::string packed = base64_decode(text_at(state, "binaryData", "holds.json.gz")).value_or("");
  const Json listing = parse_json(gunzip(packed, max_listing_size).value_or("")).value_or(Json());
  std::vector<Hold> holds;
  for (const Json& batch : elements(at(listing, "batches"))) {
    for (const Json& object : elements(at(batch, "objects"))) {
      const std::string& row = text(object);  // the id, and then "ConfigMap NAMESPACE/NAME"
      holds.push_back({row.substr(0, id_digits), key_of({.name = row.substr(row.find('/') + 1)}),
                       text_at(batch, "action") == "prune", batch.contains("secondsLeft")});
    }
  }
  return holds;
}

Query Request::query() { return {{&config_maps, agent_namespace}, request_label}; }

Request Request::from_json(const Json& object) {
  Request request{text_at(labels_of(object), request_label), text_at(object, "data", "hub"),
                  parse_duration(text_at(object, "data", "for")).value_or(0s)};
  for (const Json& shown : elements(at(object, "shown"))) {
    request.holds.push_back(
        {.key = static_cast<Key>(integer(at(shown, "key"))), .prunes = text_at(shown, "action") == "prune"});
  }
  const Json status = parse_json(text_at(annotations_of(object), "hubtether.io/status")).value_or(Json());
  for (const Json& condition : elements(at(status, "conditions"))) {
    request.answered = true;
    if (text_at(condition, "type") == "Executed") request.executed = text_at(condition, "status") == "True";
  }
  return request;
}

Json Request::to_json(const Address& /*address*/) const {
  Json object;
  object["metadata"]["labels"][request_label] = type;
  if (type == "pin") object["data"] = {{"hub", hub}, {"for", format_duration(duration)}};
  if (type == "pause") object["data"]["for"] = format_duration(duration);
  for (const Hold& hold : holds) {
    object["data"]["holds"] = text_at(object, "data", "holds") + hold.id;
    object["shown"].push_back({{"key", hold.key}, {"action", hold.prunes ? "prune" : "write"}});  // for the judge
  }
  return object;
}

std::string describe(ServerId server, const Version& version) {
  const auto& [kind, ns, name] = version.address;
  return sentence(kind->name, ' ', ns, ns.empty() ? "" : "/", name, version.exists ? " stored" : " deleted",
                  version.writer == someone_else ? "" : sentence(" by agent-", version.writer), ": ",
                  describe_value(server, version));
}

}  // namespace hubtether::sim
