#include "hubtether/core/field.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/file.h"
#include "hubtether/core/text.h"

namespace hubtether {

using Kind = YamlNode::Kind;

void Field::refuse(const std::string& why) const {
  throw Mistake(fmt::format("{}:{}: {}{}", *file_, line_, path_.empty() ? "" : path_ + ": ", why));
}

Field Field::child(const YamlNode* node, const std::string& step) const {
  Field field = *this;
  field.node_ = node;
  if (node != nullptr) field.line_ = node->line;
  field.path_ += (path_.empty() || step.starts_with('[') ? "" : ".") + shorten(step, 64);
  return field;
}

Field Field::operator[](std::string_view key) const {
  if (node_ != nullptr && node_->kind != Kind::map) refuse("expected keys with values");
  return child(node_ != nullptr ? node_->find(key) : nullptr, std::string(key));
}

bool Field::has(std::string_view key) const {
  return node_ != nullptr && std::ranges::count(node_->children, key, &YamlNode::key) > 0;
}

const Field& Field::required() const {
  if (node_ == nullptr || (node_->kind == Kind::scalar && node_->value.empty())) refuse("is required");
  return *this;
}

const Field& Field::only(const std::vector<std::string>& keys) const {
  if (node_ == nullptr) return *this;
  if (node_->kind != Kind::map) refuse(keys.empty() ? "expected {}" : "expected the keys " + join(keys, ", "));
  for (const auto& entry : node_->children) {
    // x-… keys are a home for YAML anchors, as in Compose files.
    if (std::ranges::count(keys, entry.key) > 0 || (path_.empty() && entry.key.starts_with("x-"))) continue;
    const auto likely = closest(shorten(entry.key, 64), keys);
    child(&entry, entry.key)
        .refuse(likely         ? fmt::format("unknown key; did you mean \"{}\"?", *likely)
                : keys.empty() ? "unknown key; this section has no options"
                               : "unknown key; expected one of " + join(keys, ", "));
  }
  return *this;
}

std::vector<Field> Field::items() const {
  std::vector<Field> items;
  if (node_ == nullptr) return items;
  if (node_->kind != Kind::list) refuse("expected a list");
  for (const auto& item : node_->children) {
    items.push_back(child(&item, fmt::format("[{}]", items.size())));
    if (item.kind == Kind::null) items.back().refuse("is empty");
  }
  return items;
}

std::string Field::text(const std::string& fallback) const {
  if (node_ == nullptr) return fallback;
  if (node_->kind != Kind::scalar) refuse("expected a single value");
  if (node_->value.find('\0') != std::string::npos) refuse("holds a NUL character");
  return node_->value;
}

std::string Field::text_where(bool (*valid)(std::string_view), const char* what, const std::string& fallback) const {
  std::string value = text(fallback);
  if (node_ != nullptr && !valid(value)) refuse(fmt::format("\"{}\" is not {}", shorten(value, 80), what));
  return value;
}

std::string Field::path(const std::string& fallback) const { return beside(*file_, text(fallback)); }

bool Field::flag() const {
  const std::string word = lowercase(text("false"));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word != "false" && word != "no" && word != "off") refuse("expected true or false");
  return false;
}

int Field::number(int least, int most, int fallback) const {
  if (node_ == nullptr) return fallback;
  const auto value = parse_unsigned(text());
  if (!value || std::cmp_less(*value, least) || std::cmp_greater(*value, most)) {
    refuse(fmt::format("expected a whole number from {} to {}", least, most));
  }
  return static_cast<int>(*value);
}

Duration Field::duration(Duration least, Duration fallback) const {
  if (node_ == nullptr) return fallback;
  const auto value = parse_duration(text());
  if (!value) refuse(fmt::format("\"{}\" is not a duration such as 300ms, 5s or 1m30s", shorten(text(), 80)));
  if (*value < least) refuse("must be at least " + format_duration(least));
  return *value;
}

std::size_t Field::choice(const std::vector<std::string>& words, std::size_t fallback) const {
  if (node_ == nullptr) return fallback;
  const auto found = std::ranges::find(words, text());
  if (found == words.end()) refuse(fmt::format("\"{}\" is not one of {}", shorten(text(), 80), join(words, ", ")));
  return found - words.begin();
}

Url Field::endpoint() const {
  Url url = check(parse_url(required().text()));
  if (url.scheme != "https") refuse("must start with https://");
  if (!url.userinfo.empty()) refuse("may not hold a user or a password");
  return url;
}

std::optional<Url> Field::proxy() const {
  if (text().empty()) return std::nullopt;
  return check(parse_proxy_url(text()));
}

}  // namespace hubtether
