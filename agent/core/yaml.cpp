#include "hubtether/core/yaml.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "hubtether/core/text.h"

namespace hubtether {
namespace {

using Kind = YamlNode::Kind;

// In a config, a key is its text, may be given once, and wins over a merged one. For kubectl, a key is typed like any
// scalar, and the last of two stands, merged or not.
enum class Dialect { config, kubectl };

struct YamlMistake {
  int line;
  std::string why;
};

// kubectl's parser is a port of libyaml that also takes \' between double quotes, and "a:" before a comma or a closing
// bracket. Two of Unicode's noncharacters carry these past libyaml. kubectl also takes "---#" for the end of a
// document, and a byte order mark where files were joined.
std::string for_libyaml(std::string text) {
  absl::StrReplaceAll({{"\r\n\uFEFF", "\n"}, {"\r\uFEFF", "\n"}, {"\n\uFEFF", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}},
                      &text);
  absl::StrReplaceAll({{"\\\\", "\\\\"},
                       {"\\'", "\uFDD0'"},
                       {":,", ":\uFDD1,"},
                       {":]", ":\uFDD1]"},
                       {":}", ":\uFDD1}"},
                       {"\n---#", "\n--- #"}},
                      &text);
  return text;
}

std::string text_of(const yaml_char_t* text) { return text == nullptr ? "" : reinterpret_cast<const char*>(text); }

YamlNode scalar_of(const yaml_event_t& event, int line) {
  const auto& scalar = event.data.scalar;
  YamlNode node{.kind = Kind::scalar, .line = line, .value = {scalar.value, scalar.value + scalar.length}};
  if (node.value.find("\xEF\xB7") != std::string::npos) {
    const bool has_escapes = scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    absl::StrReplaceAll({{"\uFDD0", has_escapes ? "" : "\\"}, {"\uFDD1", ""}}, &node.value);
  }
  const std::string tag = text_of(scalar.tag);
  const bool is_typed = tag == YAML_BOOL_TAG || tag == YAML_INT_TAG || tag == YAML_FLOAT_TAG || tag == YAML_NULL_TAG;
  node.quoted = tag.empty() ? scalar.style != YAML_PLAIN_SCALAR_STYLE : !is_typed && tag != "tag:yaml.org,2002:merge";
  if (tag == "tag:yaml.org,2002:binary") {
    const auto bytes = base64_decode(node.value);
    if (!bytes) throw YamlMistake{line, "a !!binary value is not base64"};
    node.value.clear();
    for (std::string_view rest = *bytes; !rest.empty();) {
      const Character next = first_character(rest);
      node.value += next.code ? next.bytes : "\uFFFD";
      rest.remove_prefix(next.bytes.size());
    }
  }
  if (!node.quoted && node.value.size() <= 4 && plain_yaml_scalar(node.value).is_null()) node.kind = Kind::null;
  return node;
}

// Builds from the parser's events, so that a limit is noticed before the memory is spent.
class TreeBuilder {
 public:
  TreeBuilder(YamlBudget& budget, Dialect dialect, std::function<void(YamlNode)> take)
      : budget_(budget), dialect_(dialect), take_(std::move(take)) {}

  [[noreturn]] static void refuse(int line, std::string why) { throw YamlMistake{line, std::move(why)}; }

  void read(const yaml_event_t& event) {
    const int line = static_cast<int>(event.start_mark.line) + 1;
    switch (event.type) {
      case YAML_DOCUMENT_START_EVENT:
        nodes_before_document_ = budget_.nodes;
        return anchors_.clear();
      case YAML_SCALAR_EVENT:
        return add(scalar_of(event, line), text_of(event.data.scalar.anchor));
      case YAML_ALIAS_EVENT:
        return expand(text_of(event.data.alias.anchor), line);
      case YAML_SEQUENCE_START_EVENT:
        return open(Kind::list, line, text_of(event.data.sequence_start.anchor));
      case YAML_MAPPING_START_EVENT:
        return open(Kind::map, line, text_of(event.data.mapping_start.anchor));
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return close();
      default:
        return;
    }
  }

 private:
  // About its size as JSON.
  static std::size_t weight_of(const YamlNode& node) {
    std::size_t weight = node.key.size() + node.value.size() + 8;
    for (const auto& child : node.children) weight += weight_of(child);
    return weight;
  }

  [[noreturn]] void exceed(int line, std::string limit) {
    budget_.exceeded = std::move(limit);
    refuse(line, budget_.exceeded);
  }

  void count(const YamlNode& node, std::size_t depth, int line) {
    budget_.bytes += node.key.size() + node.value.size();
    if (depth > max_yaml_depth) refuse(line, fmt::format("nested deeper than {} levels", max_yaml_depth));
    if (++budget_.nodes > budget_.max_nodes || budget_.bytes > max_yaml_bytes) {
      exceed(line, fmt::format("more than {} values or {} MiB, with aliases expanded", budget_.max_nodes,
                               max_yaml_bytes >> 20U));
    }
    if (budget_.nodes - nodes_before_document_ > budget_.max_document_nodes) {
      exceed(line,
             fmt::format("a document has more than {} values, with aliases expanded", budget_.max_document_nodes));
    }
  }

  void count_tree(const YamlNode& node, std::size_t depth, int line) {
    count(node, depth, line);
    for (const auto& child : node.children) count_tree(child, depth + 1, line);
  }

  YamlNode copy(const YamlNode& node, int line) {
    count_tree(node, open_.size(), line);
    return node;
  }

  void expand(const std::string& anchor, int line) {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      refuse(line, "an alias has no anchor before it, or refers to the value that contains it");
    const std::size_t added = weight_of(found->second);
    if (added > budget_.alias_bytes_left) {
      exceed(line, fmt::format("with aliases expanded, it grows by more than {} KiB and {} times its text",
                               free_alias_bytes >> 10U, alias_growth));
    }
    budget_.alias_bytes_left -= added;
    add(copy(found->second, line), "");
  }

  void open(Kind kind, int line, std::string anchor) {
    open_.emplace_back(YamlNode{.kind = kind, .line = line}, std::move(anchor));
    count({}, open_.size(), line);
  }

  void close() {
    auto [node, anchor] = std::move(open_.back());
    open_.pop_back();
    if (node.kind == Kind::map) node.children = pair_up(std::move(node.children));
    add(std::move(node), anchor);
  }

  void add(YamlNode node, const std::string& anchor) {
    count(node, open_.size(), node.line);
    if (!anchor.empty()) anchors_[anchor] = copy(node, node.line);
    if (!open_.empty()) {
      open_.back().first.children.push_back(std::move(node));
    } else if (node.kind != Kind::null) {
      take_(std::move(node));
    }
  }

  // The entries that `<<` brings. Of several maps, the first that has a key gives its value.
  static std::vector<YamlNode> merged_from(YamlNode value, int line) {
    std::vector<YamlNode> maps, entries;
    value.kind == Kind::list ? maps.swap(value.children) : maps.push_back(std::move(value));
    for (YamlNode& map : maps) {
      if (map.kind != Kind::map) refuse(line, "<< merges only maps");
      std::ranges::move(map.children, std::back_inserter(entries));
    }
    return entries;
  }

  // Keys and values arrive in turn. Each key is in the result once.
  std::vector<YamlNode> pair_up(std::vector<YamlNode> flat) const {
    std::vector<YamlNode> entries;
    std::map<std::string, std::size_t> places;
    std::set<std::string> given;
    const auto put = [&](YamlNode entry, bool overrides) {
      const auto [place, is_new] = places.emplace(entry.key, entries.size());
      if (is_new) entries.emplace_back();
      if (is_new || overrides) entries[place->second] = std::move(entry);
    };
    for (std::size_t i = 0; i + 1 < flat.size(); i += 2) {
      const YamlNode& key = flat[i];
      YamlNode& value = flat[i + 1];
      if (key.kind != Kind::scalar) refuse(key.line, "a key must be text");
      if (key.value == "<<" && !key.quoted) {
        std::set<std::string> merged;
        for (YamlNode& entry : merged_from(std::move(value), key.line)) {
          const bool overrides = merged.insert(entry.key).second && dialect_ == Dialect::kubectl;
          put(std::move(entry), overrides);
        }
        continue;
      }
      if (dialect_ == Dialect::config && !given.insert(key.value).second)
        refuse(key.line, shorten(key.value, 64) + ": this key is given twice");
      value.key = dialect_ == Dialect::kubectl && !key.quoted ? plain_yaml_key(key.value) : key.value;
      value.line = key.line;
      put(std::move(value), true);
    }
    return entries;
  }

  YamlBudget& budget_;
  const Dialect dialect_;
  const std::function<void(YamlNode)> take_;
  std::vector<std::pair<YamlNode, std::string>> open_;  // with their anchors
  std::map<std::string, YamlNode> anchors_;
  std::size_t nodes_before_document_ = 0;
};

// The parser holds a whole scalar before it reports it, so the size of each document is checked first.
Result<> admit(std::string_view text, YamlBudget& budget) {
  budget.alias_bytes_left += alias_growth * text.size();
  std::size_t number = 0, bytes = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    if (line.substr(0, line.find_first_of(" \t")) == "---") bytes = 0;
    bytes += line.size() + 1;
    if (bytes <= max_yaml_document_bytes) continue;
    budget.exceeded = fmt::format("a document is larger than {} MiB", max_yaml_document_bytes >> 20U);
    return fail(fmt::format("{}: {}", number, budget.exceeded));
  }
  return {};
}

// The parser's messages do not name the causes that are invisible in an editor.
const char* hint_for(std::string_view text, std::size_t line) {
  std::string_view before, there;
  std::size_t count = 0;
  for (const std::string_view each : lines_of(text)) {
    before = there;
    there = each;
    if (++count > line) break;
  }
  if (count <= line) return "";
  if (there.substr(0, there.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "; this line is indented with a tab, and YAML takes only spaces";
  }
  for (const std::string_view near : {before, there}) {
    if (near.find("\u00A0") != std::string_view::npos)
      return "; there is a no-break space on this line or the one before";
  }
  return there.starts_with("```") ? "; this is a Markdown fence, not YAML" : "";
}

YamlMistake mistake_of(const yaml_parser_t& parser, std::string_view text) {
  if (parser.problem == nullptr) throw std::bad_alloc();
  const bool is_of_encoding = parser.error == YAML_READER_ERROR;  // which has an offset, and no line
  std::size_t line = std::ranges::count(text.substr(0, is_of_encoding ? parser.problem_offset : text.size()), '\n');
  if (!is_of_encoding) line = std::min(line, parser.problem_mark.line);
  std::string why = parser.problem;
  if (parser.context != nullptr && parser.context_mark.line != line)
    why += fmt::format(" {} from line {}", parser.context, parser.context_mark.line + 1);
  return {static_cast<int>(line) + 1, why + hint_for(text, line)};
}

Result<> build_trees(const std::string& text, YamlBudget& budget, Dialect dialect, std::function<void(YamlNode)> take) {
  if (auto bounded = admit(text, budget); !bounded) return bounded;
  TreeBuilder builder(budget, dialect, std::move(take));
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
  const std::unique_ptr<yaml_parser_t, decltype(&yaml_parser_delete)> parsing(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  try {
    for (yaml_event_t event; yaml_parser_parse(&parser, &event) != 0;) {
      const std::unique_ptr<yaml_event_t, decltype(&yaml_event_delete)> reading(&event, yaml_event_delete);
      if (event.type == YAML_STREAM_END_EVENT) return {};
      builder.read(event);
    }
    throw mistake_of(parser, text);
  } catch (const YamlMistake& mistake) {
    return fail(fmt::format("{}: {}", mistake.line, mistake.why));
  }
}

// In a config, a comment or an empty line may be indented with a tab, and a comment may be in another encoding. Lines
// that the parser takes as they are stay, since they may be part of a block scalar.
std::string without_odd_comments(const std::string& text) {
  std::string kept;
  for (const std::string_view line : lines_of(text)) {
    const bool is_comment = trim(line).empty() || trim(line).starts_with('#');
    if (!is_comment || printable(line) == line) kept += line;
    kept += '\n';
  }
  if (!kept.empty()) kept.pop_back();
  return kept;
}

Result<YamlNode> only_document(const std::string& text, YamlBudget& budget, Dialect dialect) {
  YamlNode root;
  const auto take = [&](YamlNode document) {
    if (root.kind != Kind::null) TreeBuilder::refuse(document.line, "a second document; there may be only one");
    root = std::move(document);
  };
  return build_trees(text, budget, dialect, take).map([&] { return std::move(root); });
}

}  // namespace

const YamlNode* YamlNode::find(std::string_view wanted) const {
  const auto found = std::ranges::find(children, wanted, &YamlNode::key);
  return found == children.end() || found->kind == Kind::null ? nullptr : &*found;
}

Result<YamlNode> parse_yaml_tree(std::string_view text) {
  YamlBudget budget;
  return only_document(without_odd_comments(for_libyaml(std::string(text))), budget, Dialect::config);
}

Result<> parse_yaml_documents(std::string text, YamlBudget& budget, const std::function<void(YamlNode)>& take) {
  std::string stream = for_libyaml(std::move(text));
  if (!stream.ends_with('\n')) stream += '\n';  // kubectl ends every line, which a block scalar shows
  return build_trees(stream, budget, Dialect::kubectl, take);
}

Result<Json> parse_yaml(std::string_view text) {
  if (auto json = parse_json(text)) return json;
  const auto tree = parse_yaml_tree(text);
  if (!tree) return fail("line " + tree.error().message);
  return to_value(*tree);
}

Result<Json> parse_yaml_within(std::string_view text, YamlBudget& budget) {
  const std::size_t allowed = budget.max_nodes - std::min(budget.nodes, budget.max_nodes) + 1;
  std::size_t left = allowed;
  auto json = parse_json_within(text, max_json_depth, left);
  if (json || left == 0) budget.nodes += allowed - left;
  if (left == 0) budget.exceeded = fmt::format("more than {} values", budget.max_nodes);
  if (json || left == 0) return json;
  const auto tree = only_document(for_libyaml(std::string(text)), budget, Dialect::kubectl);
  if (!tree) return fail("line " + tree.error().message);
  return to_value(*tree);
}

}  // namespace hubtether
