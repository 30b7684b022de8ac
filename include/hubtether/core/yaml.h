// YAML with line numbers, and with bounds on depth and on what aliases expand to.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "hubtether/core/json.h"

namespace hubtether {

inline constexpr std::size_t max_yaml_depth = 64;
inline constexpr std::size_t max_yaml_nodes = 100'000;
inline constexpr std::size_t max_yaml_bytes = std::size_t{16} << 20;
inline constexpr std::size_t max_yaml_document_bytes = std::size_t{8} << 20;

// Aliases may add this many bytes to a source, plus this multiple of its size. So many small sources cannot expand into
// a lot of memory.
inline constexpr std::size_t free_alias_bytes = std::size_t{256} << 10, alias_growth = 16;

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

// The one document in a config file, where no key may be repeated. An error starts with its line, as in "3: ...".
Result<YamlNode> parse_yaml_tree(std::string_view text);

// How much the files of one source have used so far, with aliases expanded.
struct YamlBudget {
  std::size_t max_nodes = max_yaml_nodes;
  std::size_t max_document_nodes = max_yaml_nodes;  // one document is held whole, so this bounds the memory
  std::size_t nodes = 0, bytes = 0;
  std::size_t alias_bytes_left = free_alias_bytes;
  std::string exceeded;  // which limit was passed, if one was; it quotes nothing
};

// Hands over each document of this UTF-8 text that is not empty, as kubectl reads it. An error starts with its line,
// and quotes no value.
Result<> parse_yaml_documents(std::string text, YamlBudget& budget, const std::function<void(YamlNode)>& take);

// With scalars typed as Kubernetes types them.
Json to_value(const YamlNode& node);
Json plain_yaml_scalar(const std::string& text);
std::string plain_yaml_key(const std::string& text);  // `on` is "true", and 0x10 is "16"

// YAML or JSON text as a value: the first as a config file is read, the second as kubectl reads it.
Result<Json> parse_yaml(std::string_view text);
Result<Json> parse_yaml_within(std::string_view text, YamlBudget& budget);

std::string to_yaml(const Json& value);

}  // namespace hubtether
