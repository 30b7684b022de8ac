#include "facts.h"

#include "hubtether/core/field_path.h"

namespace hubtether::engine {

constexpr Topic credentials_topic = 0;

const Json& Facts::ask(Part& part, const std::string& name, const std::function<Json()>& now) {
  const Topic topic = std::hash<std::string>()(name);
  readers_.add(part, topic);
  Fact& fact = facts_[topic];
  if (!fact.now) fact = {now, now()};
  return fact.known;
}

// The runner renders everything again for another record, so no part need depend on which one it is.
Json Facts::record(Part& part, const std::vector<std::string>& fields) {
  Json record = {{"apiVersion", at(hub_.record, "apiVersion")}, {"kind", at(hub_.record, "kind")}};
  for (const char* field : {"name", "namespace", "uid", "resourceVersion"})
    record["metadata"][field] = text_at(hub_.record, "metadata", field);
  for (const std::string& pointer : fields) {
    const FieldPath path = parse_pointer(pointer).value_or(FieldPath());
    const Json& value = ask(part, pointer, [this, path] { return field_at(hub_.record, path); });
    if (value.is_null()) continue;
    Json* place = &record;  // not set_field(), which takes a label's key of digits for an index
    for (const std::string& step : path) place = &(*place)[step];
    *place = value;
  }
  return record;
}

bool Facts::namespaced(Part& part, const std::string& group, const std::string& kind, bool guess) {
  return is_true(ask(part, kind + "." + group + (guess ? " namespaced" : " cluster"),
                     [this, group, kind, guess] { return targets_.namespaced(group, kind).value_or(guess); }));
}

std::optional<rules::Inputs::Term> Facts::term(Part& part) {
  ask(part, "term",
      [this] { return hub_.term ? Json{format_time(hub_.term->since), hub_.term->after_switch} : Json(); });
  return hub_.term;
}

const rules::HubAccess& Facts::access(Part& part) {
  readers_.add(part, credentials_topic);
  return access_ ? *access_ : access_.emplace(access_of(*hub_.credentials));
}

void Facts::check(const Readers::Visit& stale) {
  if (access_ && *access_ != access_of(*hub_.credentials)) {
    access_.reset();
    readers_.visit(credentials_topic, stale);
  }
  if (checked_ == std::pair(hub_.revision, targets_.lists())) return;
  checked_ = {hub_.revision, targets_.lists()};
  // A fact that has changed or has no reader is forgotten, until a part asks for it again.
  std::erase_if(facts_, [&](const auto& each) {
    const auto& [topic, fact] = each;
    if (readers_.has(topic) && fact.now() == fact.known) return false;
    readers_.visit(topic, stale);
    return true;
  });
}

rules::HubAccess access_of(const kube::Credentials& credentials) {
  const kube::Secrets& secrets = credentials.current();
  const kube::Route& route = credentials.route();
  return {.endpoint = route.endpoint.str(),
          .ca = secrets.tls.ca.value_or(""),
          .token = secrets.token,
          .certificate = secrets.tls.certificate,
          .key = secrets.tls.key,
          .tls_server_name = route.tls_server_name,
          .proxy_url = route.proxy ? route.proxy->str_with_login() : ""};
}

}  // namespace hubtether::engine
