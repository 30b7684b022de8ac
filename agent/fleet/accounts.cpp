#include "hubtether/fleet/accounts.h"

#include <algorithm>
#include <set>

#include "hubtether/core/marks.h"
#include "hubtether/core/object.h"

namespace hubtether::fleet {
namespace {

// Those of the first role's rules that the second lacks.
Json::array_t rules_beyond(const Json& role, const Json& other) {
  Json::array_t beyond;
  std::ranges::copy_if(elements(at(role, "rules")), std::back_inserter(beyond),
                       [&](const Json& rule) { return std::ranges::count(elements(at(other, "rules")), rule) == 0; });
  return beyond;
}

Serial key_salt_of(const Json& account) { return serial_in(at(account, "metadata", "annotations", marks::key_salt)); }

}  // namespace

bool is_same_object(const Json& one, const Json& other) {
  return text_at(one, "kind") == text_at(other, "kind") && namespace_of(one) == namespace_of(other) &&
         name_of(one) == name_of(other);
}

Serial generation_of(const Json& enrolled) {
  return serial_in(at(enrolled, "metadata", "labels", marks::generation_label));
}

std::optional<std::string> issued_to_of(const Json& account) {
  const Json& cluster_id = at(account, "metadata", "annotations", marks::issued_to);
  return cluster_id.is_string() ? std::optional(text(cluster_id)) : std::nullopt;
}

std::optional<std::string> kept_issued_to(const AccountsByHub& accounts, std::size_t hub) {
  if (accounts.empty()) return "";
  return issued_to_of(accounts.contains(hub) ? accounts.at(hub) : accounts.begin()->second);
}

Serial newest_key_salt(const AccountsByHub& accounts) {
  Serial salt = 0;
  for (const auto& [hub, account] : accounts) salt = std::max(salt, key_salt_of(account));
  return salt;
}

AccountSpec kept_spec(const AccountsByHub& accounts, std::size_t hub, Serial reported) {
  AccountSpec spec{.generation = reported,
                   .issued_to = kept_issued_to(accounts, hub),
                   .key_salt = accounts.contains(hub) ? key_salt_of(accounts.at(hub)) : newest_key_salt(accounts)};
  for (const auto& [where, account] : accounts) spec.generation = std::max(spec.generation, generation_of(account));
  for (const auto& [where, account] : accounts) {
    spec.is_rotating |=
        at(account, "metadata", "labels").contains(marks::rotating_label) || generation_of(account) != spec.generation;
    const auto lifetime = parse_duration(text_at(account, "metadata", "annotations", marks::token_lifetime));
    if (lifetime && (where == hub || !spec.token_lifetime)) spec.token_lifetime = lifetime;
  }
  return spec;
}

RightsChange plan_rights(const std::vector<Json>& present, const std::vector<Json>& wanted, Serial generation) {
  RightsChange change;
  std::set<std::string> namespaces_there;
  for (const Json& object : present) namespaces_there.insert(namespace_of(object));
  for (const Json& object : wanted) {
    const auto there = std::ranges::find_if(present, std::bind_front(is_same_object, std::cref(object)));
    if (text_at(object, "kind") == "Namespace") {
      if (!namespaces_there.contains(name_of(object))) change.widen.push_back(object);
    } else if (there == present.end() || (!object.contains("rules") && !contains(*there, object))) {
      change.widen.push_back(object);
    } else if (object.contains("rules")) {
      const Json::array_t outdated = rules_beyond(*there, object);
      if (!outdated.empty()) change.narrow.push_back(object);
      if (!rules_beyond(object, *there).empty())
        std::ranges::copy(outdated, std::back_inserter(change.widen.emplace_back(object)["rules"]));
    }
  }
  // A newer generation is that of a command which runs beside this one.
  std::ranges::copy_if(present, std::back_inserter(change.remove), [&](const Json& object) {
    return generation_of(object) <= generation &&
           std::ranges::none_of(wanted, std::bind_front(is_same_object, std::cref(object)));
  });
  return change;
}

}  // namespace hubtether::fleet
