// A place in a YAML file, for reading typed values with errors that name file, line and key.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "hubtether/core/time.h"
#include "hubtether/core/url.h"
#include "hubtether/core/yaml.h"

namespace hubtether {

// Thrown by Field and caught by read_yaml, which keeps the readers free of error plumbing.
struct Mistake : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Field {
 public:
  Field(const std::string& file, const YamlNode& root) : file_(&file), node_(&root), line_(root.line) {}

  explicit operator bool() const { return node_ != nullptr; }  // present and not null
  Field operator[](std::string_view key) const;
  bool has(std::string_view key) const;  // even with a null value

  const Field& required() const;
  const Field& only(const std::vector<std::string>& keys) const;      // refuses any other key
  const Field& only(std::vector<std::string>&& keys) const = delete;  // they belong in a table that tests can read
  std::vector<Field> items() const;
  Json value() const { return node_ == nullptr ? Json() : to_value(*node_); }  // whatever its shape

  // Each of these gives the fallback when the field is absent.
  std::string text(const std::string& fallback = "") const;
  std::string text_where(bool (*valid)(std::string_view), const char* what, const std::string& fallback = "") const;
  std::string path(const std::string& fallback = "") const;
  bool flag() const;
  int number(int least, int most, int fallback) const;
  Duration duration(Duration least, Duration fallback) const;
  std::size_t choice(const std::vector<std::string>& words, std::size_t fallback) const;

  Url endpoint() const;
  std::optional<Url> proxy() const;

  [[noreturn]] void refuse(const std::string& why) const;

  template <typename T>
  T check(Result<T> result) const {
    if (!result) refuse(result.error().message);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
  }

 private:
  Field child(const YamlNode* node, const std::string& step) const;

  const std::string* file_;
  const YamlNode* node_;
  int line_;
  std::string path_;
};

template <typename Read>
auto read_yaml(const std::string& file, std::string_view text, Read read) -> Result<std::invoke_result_t<Read, Field>> {
  const auto tree = parse_yaml_tree(text);
  if (!tree) return fail(file + ":" + tree.error().message);
  if (tree->kind == YamlNode::Kind::null) return fail(file + ":1: the file is empty");
  try {
    return read(Field(file, *tree));
  } catch (const Mistake& mistake) {
    return fail(mistake.what());
  }
}

}  // namespace hubtether
