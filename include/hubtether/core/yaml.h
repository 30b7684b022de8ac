// YAML with line numbers, and with bounds on depth and on what aliases expand to.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hubtether/core/json.h"

namespace hubtether {

inline constexpr std::size_t max_yaml_depth = 64;
inline constexpr std::size_t max_yaml_nodes = 100'000;
inline constexpr std::size_t max_yaml_bytes = std::size_t{16} << 20;

// Aliases and merge keys are already expanded.
struct YamlNode {
  enum class Kind { null, scalar, list, map };
  Kind kind = Kind::null;
  int line = 1;     // in a map, the line of its key
  std::string key;  // in a map
  std::string value;
  bool quoted = false;
  std::vector<YamlNode> children;

  const YamlNode* find(std::string_view wanted) const;
};

// The one document in `text`. An error starts with its line, as in "3: ...".
Result<YamlNode> parse_yaml_tree(std::string_view text);

// YAML or JSON text as a value, with scalars typed as Kubernetes types them.
Result<Json> parse_yaml(std::string_view text);

Json value_of(const YamlNode& node);  // typed likewise

std::string to_yaml(const Json& value);

}  // namespace hubtether
