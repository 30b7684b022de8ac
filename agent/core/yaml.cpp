#include "hubtether/core/yaml.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "hubtether/core/text.h"

namespace hubtether {
namespace {

using Kind = YamlNode::Kind;

// Builds from parser events, because yaml-cpp's own tree has no bounds and keeps duplicate keys silently.
class TreeBuilder final : public YAML::EventHandler {
 public:
  enum class RepeatedKeys { refused, last_stands };

  TreeBuilder(YamlBudget& budget, RepeatedKeys repeated, std::function<void(YamlNode)> take)
      : budget_(budget), repeated_(repeated), take_(std::move(take)) {}

  [[noreturn]] static void refuse(int line, const std::string& why) {
    YAML::Mark mark;
    mark.line = line - 1;
    throw YAML::ParserException(mark, why);
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp yields empty documents for ever at a stray comma.
    if (mark.pos == document_start_) refuse(mark.line + 1, "this is not YAML");
    document_start_ = mark.pos;
    nodes_before_document_ = budget_.nodes;
  }
  void OnDocumentEnd() override { anchors_.clear(); }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({.line = mark.line + 1}, anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    add({.kind = Kind::scalar, .line = mark.line + 1, .value = value, .quoted = tag == "!" || tag.ends_with(":str")},
        anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(mark.line + 1, "an alias refers to the value that contains it");
    const std::size_t added = weight_of(found->second);
    if (added > budget_.alias_bytes_left) {
      exceed(mark.line + 1, fmt::format("with aliases expanded, it grows by more than {} KiB and {} times its text",
                                        free_alias_bytes >> 10U, alias_growth));
    }
    budget_.alias_bytes_left -= added;
    add(copy(found->second, mark.line + 1), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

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

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.emplace_back(YamlNode{.kind = kind, .line = mark.line + 1}, anchor);
    count({}, open_.size(), mark.line + 1);
  }

  void close() {
    auto [node, anchor] = std::move(open_.back());
    open_.pop_back();
    if (node.kind == Kind::map) node.children = pair_up(std::move(node.children));
    add(std::move(node), anchor);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    count(node, open_.size(), node.line);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = copy(node, node.line);
    if (!open_.empty()) {
      open_.back().first.children.push_back(std::move(node));
    } else if (node.kind != Kind::null) {
      take_(std::move(node));
    }
  }

  // Keys and values arrive in turn.
  std::vector<YamlNode> pair_up(std::vector<YamlNode> flat) const {
    std::vector<YamlNode> entries, merged;
    std::set<std::string> keys;
    for (std::size_t i = 0; i + 1 < flat.size(); i += 2) {
      const YamlNode& key = flat[i];
      YamlNode& value = flat[i + 1];
      if (key.kind != Kind::scalar) refuse(key.line, "a key must be text");
      if (key.value == "<<" && !key.quoted) {
        for (const auto& map : value.kind == Kind::list ? value.children : std::vector{value}) {
          if (map.kind != Kind::map) refuse(key.line, "<< merges only maps");
          merged.insert(merged.end(), map.children.begin(), map.children.end());
        }
        continue;
      }
      if (!keys.insert(key.value).second && repeated_ == RepeatedKeys::refused) {
        refuse(key.line, shorten(key.value, 64) + ": this key is given twice");
      }
      value.key = key.value;
      value.line = key.line;
      entries.push_back(std::move(value));
    }
    for (auto& entry : merged) {
      if (keys.insert(entry.key).second) entries.push_back(std::move(entry));
    }
    return entries;
  }

  YamlBudget& budget_;
  const RepeatedKeys repeated_;
  const std::function<void(YamlNode)> take_;
  std::vector<std::pair<YamlNode, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  int document_start_ = -1;
  std::size_t nodes_before_document_ = 0;
};

// YAML takes any of the three line ends, and a byte order mark where files were joined. yaml-cpp does not.
std::string with_plain_lines(std::string_view text) {
  return absl::StrReplaceAll(
      {text.data(), text.size()},
      {{"\r\n\uFEFF", "\n"}, {"\r\uFEFF", "\n"}, {"\n\uFEFF", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}});
}

// yaml-cpp buffers a whole scalar or flow collection before it reports it, so check the sizes first.
Result<> admit(std::string_view text, YamlBudget& budget) {
  budget.alias_bytes_left += alias_growth * text.size();
  std::size_t number = 0, count = 0, bytes = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    if (line.substr(0, line.find_first_of(" \t")) == "---") count = bytes = 0;
    bytes += line.size() + 1;
    count += std::ranges::count_if(line, [](char c) { return c == ',' || c == '[' || c == '{'; });
    if (bytes <= max_yaml_document_bytes && count <= budget.max_document_nodes) continue;
    budget.exceeded = bytes > max_yaml_document_bytes
                          ? fmt::format("a document is larger than {} MiB", max_yaml_document_bytes >> 20U)
                          : fmt::format("a document has more than {} commas and brackets", budget.max_document_nodes);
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

Result<> build_trees(std::string text, TreeBuilder& builder) {
  std::istringstream input(std::move(text));
  try {
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const auto line = static_cast<std::size_t>(std::max(error.mark.line, 0));
    return fail(fmt::format("{}: {}{}", line + 1, error.msg, hint_for(input.view(), line)));
  }
  return {};
}

Result<YamlNode> only_document(std::string_view text, YamlBudget& budget) {
  if (auto bounded = admit(text, budget); !bounded) return fail(bounded.error());
  YamlNode root;
  TreeBuilder builder(budget, TreeBuilder::RepeatedKeys::refused, [&](YamlNode document) {
    if (root.kind != Kind::null) TreeBuilder::refuse(document.line, "a second document; there may be only one");
    root = std::move(document);
  });
  return build_trees(with_plain_lines(text), builder).map([&] { return std::move(root); });
}

}  // namespace

const YamlNode* YamlNode::find(std::string_view wanted) const {
  const auto found = std::ranges::find(children, wanted, &YamlNode::key);
  return found == children.end() || found->kind == Kind::null ? nullptr : &*found;
}

Result<YamlNode> parse_yaml_tree(std::string_view text) {
  YamlBudget budget;
  return only_document(text, budget);
}

Result<> parse_yaml_documents(std::string_view text, YamlBudget& budget, const std::function<void(YamlNode)>& take) {
  std::string stream = with_plain_lines(text);
  // This exposes a quote that was left open, which yaml-cpp would close at the end of the text.
  stream += stream.ends_with('\n') ? "---" : "\n---";
  if (auto bounded = admit(stream, budget); !bounded) return bounded;
  TreeBuilder builder(budget, TreeBuilder::RepeatedKeys::last_stands, take);
  return build_trees(std::move(stream), builder);
}

Result<Json> parse_yaml(std::string_view text) {
  YamlBudget budget;
  return parse_yaml_within(text, budget);
}

Result<Json> parse_yaml_within(std::string_view text, YamlBudget& budget) {
  const std::size_t allowed = budget.max_nodes - std::min(budget.nodes, budget.max_nodes) + 1;
  std::size_t left = allowed;
  auto json = parse_json_within(text, max_json_depth, left);
  if (json || left == 0) budget.nodes += allowed - left;
  if (left == 0) budget.exceeded = fmt::format("more than {} values", budget.max_nodes);
  if (json || left == 0) return json;
  const auto tree = only_document(text, budget);
  if (!tree) return fail("line " + tree.error().message);
  return to_value(*tree);
}

}  // namespace hubtether
