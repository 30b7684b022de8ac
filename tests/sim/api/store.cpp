#include "api/store.h"

#include "hubtether/core/text.h"

namespace hubtether::sim {
namespace {

// Between one resourceVersion and the next, there is room for all that may follow a rewind to it.
constexpr Serial stride = 1'000'000;

bool satisfies(const Json& labels, std::string_view term) {
  const std::size_t equals = term.find('=');
  if (equals == std::string_view::npos) {
    return term.starts_with('!') ? member(labels, term.substr(1)).is_null() : !member(labels, term).is_null();
  }
  const bool negated = term[equals - 1] == '!';
  const Json& value = member(labels, term.substr(0, negated ? equals - 1 : equals));
  return (value.is_string() && text(value) == term.substr(term.rfind('=') + 1)) != negated;
}

}  // namespace

const Version* as_of(const Version* version, Serial when) {
  while (version != nullptr && version->serial > when) version = version->previous;
  return version;
}

bool Query::matches(const Version* version) const {
  if (version == nullptr || !version->exists || version->address.kind != kind) return false;
  if ((!ns.empty() && version->address.ns != ns) || (!name.empty() && version->address.name != name)) return false;
  if (selector.empty()) return true;
  const Json& labels = at(version->object, "metadata", "labels");
  return std::ranges::all_of(split(selector, ','), [&](std::string_view term) { return satisfies(labels, term); });
}

const Version* Store::latest(const Address& address) const {
  const auto found = latest_.find(address);
  return found == latest_.end() ? nullptr : found->second;
}

const Version* Store::find(const Address& address) const {
  const Version* version = latest(address);
  return version != nullptr && version->exists ? version : nullptr;
}

std::vector<const Version*> Store::list(const Query& query, Serial when) const {
  std::vector<const Version*> found;
  for (auto next = latest_.lower_bound({query.kind}); next != latest_.end() && next->first.kind == query.kind; ++next) {
    const Version* version = as_of(next->second, when);
    if (query.matches(version)) found.push_back(version);
  }
  return found;
}

const Version& Store::put(const Address& address, Json object, Writer writer) {
  Version version{.address = address, .object = std::move(object), .writer = writer, .serial = timeline_.serial()};
  const Version* current = find(address);
  version.born = current != nullptr ? current->born : version.serial;
  if (current == nullptr) {
    version.object["metadata"]["uid"] = "uid-" + std::to_string(version.born);
    version.object["metadata"]["creationTimestamp"] = format_time(clock());
  }
  return stamp(std::move(version));
}

const Version& Store::erase(const Version& current, Writer writer) {
  return stamp({current.address, current.object, false, writer, timeline_.serial(), current.born});
}

void Store::rewind(Serial backup) {
  for (const auto& [address, version] : latest_) {
    const Version* then = as_of(version, backup);
    if (then == version) continue;
    if (then != nullptr && then->exists) {
      append({address, then->object, true, someone_else, timeline_.serial(), then->born});
    } else if (version->exists) {
      erase(*version, someone_else);
    }
  }
  rewound_ = {backup, timeline_.serial()};
  compact();
}

std::string Store::resource_version(Serial revision) const {
  if (!rewound_ || revision < rewound_->at) return std::to_string((first_version_ + revision) * stride);
  return std::to_string((first_version_ + rewound_->to) * stride + revision - rewound_->at);
}

Serial Store::revision_of(const std::string& resource_version) const {
  const Serial number = parse_unsigned(resource_version).value_or(0);
  if (rewound_ && number % stride != 0) return rewound_->at + number % stride;
  return std::max(number / stride, first_version_) - first_version_;
}

const Version& Store::stamp(Version version) {
  version.object["metadata"]["resourceVersion"] = resource_version(version.serial);
  return append(std::move(version));
}

const Version& Store::append(Version version) {
  revision_ = version.serial;
  version.stored_at = timeline_.now();
  version.previous = latest(version.address);
  const Version& stored = history_.emplace_back(std::move(version));
  latest_[stored.address] = &stored;
  for (const auto& observer : observers_) observer(stored);
  return stored;
}

}  // namespace hubtether::sim
