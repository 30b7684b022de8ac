#include "files.h"

#include <fmt/core.h>

#include "hubtether/core/gzip.h"
#include "hubtether/core/text.h"
#include "hubtether/rules/manifests.h"

namespace hubtether::rules::bundles {
namespace {

constexpr std::size_t max_bundle_values = 1'000'000;
// A document is held whole, at some hundred bytes for each value.
constexpr std::size_t max_document_values = 100'000;
constexpr std::size_t max_manifests = 10'000;
constexpr std::size_t max_mentioned = 20'000;
constexpr const char* after_failure = ", as when the command that renders it has failed";

Error too_many_manifests() { return {fmt::format("the bundle has more than {} manifests", max_manifests)}; }

// The number of the first line that is not UTF-8 text. Such bytes would be replaced, in silence, when written as JSON.
std::optional<std::size_t> first_bad_line(std::string_view file) {
  for (std::size_t line = 1; !file.empty();) {
    const auto [bytes, code] = first_character(file);
    if (code.value_or(0) == 0) return line;
    if (code == U'\n') ++line;
    file.remove_prefix(bytes.size());
  }
  return std::nullopt;
}

// kubectl takes JSON objects that simply follow one another. This gives each with its line, or else the whole file.
// It stops once there are too many.
std::vector<std::pair<int, std::string_view>> json_objects_in(std::string_view file) {
  std::vector<std::pair<int, std::string_view>> objects, whole{{1, file}};
  int line = 1, depth = 0;
  bool quoted = false;
  for (std::size_t i = 0, start = 0; i < file.size(); ++i) {
    const char c = file[i];
    if (depth == 0 && c == '{') objects.emplace_back(line, file.substr(start = i));
    if ((depth == 0 && c != '{' && !trim({&c, 1}).empty())) return whole;
    if (objects.size() > max_manifests) return objects;
    if (c == '\n') ++line;
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (c == '{' && !quoted) ++depth;
    if (c == '}' && !quoted && --depth == 0) objects.back().second = file.substr(start, i + 1 - start);
  }
  return objects.empty() ? whole : objects;
}

// Whatever follows `name:` or `"name":`. False if that may not be all: a file that has NULs is not text, and hides its
// names.
bool add_mentioned(std::string_view file, std::set<std::string>& names) {
  constexpr std::string_view key = "name", before = "\"': \t\r\n", after = "\"' \t\r\n,}";
  for (auto found = file.find(key); found != std::string_view::npos; found = file.find(key, found + 1)) {
    const std::string_view rest = file.substr(found + key.size(), 512);
    const auto start = rest.find_first_not_of(before);
    if (start > 0 && start < rest.size()) names.emplace(rest.substr(start, rest.find_first_of(after, start) - start));
    if (names.size() > max_mentioned) return false;
  }
  return file.find('\0') == std::string_view::npos;
}

class FileReader {
 public:
  explicit FileReader(const TakeManifest& take) : take_(take) {}

  void read(const std::string& key, const std::string& stored, bool encoded) {
    const std::size_t room = max_bundle_bytes - std::min(bytes_, max_bundle_bytes);
    Result<std::string> file = unpack(key, stored, encoded, room);
    bytes_ += file ? file->size() : 0;
    if (bytes_ > max_bundle_bytes)
      file = fail(fmt::format("gunzipped, the bundle is larger than the limit of {} MiB", max_bundle_bytes >> 20U));
    file = std::move(file).and_then(decode_text);
    if (!file) {
      troubles_.opaque = true;
      return note(key + ": " + file.error().message);
    }
    clean_ = true;
    const std::size_t found_before = found_;
    parse(key, std::move(*file));
    if (clean_ && found_ == found_before && key.ends_with(".gz")) note(key + ": it has no manifest" + after_failure);
    // The parser has used the text up, which saves a copy of it.
    if (!clean_ && !add_mentioned(*unpack(key, stored, encoded, room).and_then(decode_text), troubles_.mentioned))
      troubles_.opaque = true;
  }

  Troubles finish() {
    if (found_ == 0) note(std::string("the bundle has no manifest") + after_failure);
    return std::move(troubles_);
  }

 private:
  static Result<std::string> unpack(const std::string& key, const std::string& stored, bool encoded, std::size_t room) {
    std::string file = encoded ? base64_decode(stored).value_or("") : stored;
    if (key.ends_with(".gz")) return gunzip(file, room);
    return file;
  }

  void parse(const std::string& key, std::string file) {
    if (const auto line = first_bad_line(file)) {
      return note(fmt::format("{}:{}: this is not UTF-8 text; if it is gzipped, its key must end in .gz", key, *line));
    }
    const auto documents = json_objects_in(file);
    if (documents.size() > max_manifests) return note(key + ": " + too_many_manifests().message);
    for (const auto& [line, text] : documents) {
      if (text.size() > max_yaml_document_bytes) return parse_as_yaml(key, std::move(file));  // which refuses it
      std::size_t values_left = max_document_values + 1;
      const Result<Json> json = parse_json_within(text, max_yaml_depth, values_left);
      if (json || values_left == 0) budget_.nodes += max_document_values + 1 - values_left;
      if (values_left == 0)
        return note(fmt::format("{}: a document has more than {} values", key, max_document_values));
      if (budget_.nodes > max_bundle_values) {
        return note(fmt::format("{}: the bundle has more than {} values", key, max_bundle_values));
      }
      if (!json) return parse_as_yaml(key, std::move(file));
      add(key, line, *json);
    }
  }

  void parse_as_yaml(const std::string& key, std::string file) {
    const auto parsed = parse_yaml_documents(std::move(file), budget_, [&](YamlNode document) {
      const int line = document.line;
      const Json value = to_value(document);
      document = {};
      add(key, line, value);
    });
    if (!parsed) note(key + ":" + parsed.error().message);
  }

  void add(const std::string& key, int line, const Json& document) {
    if (document.is_null()) return;
    const std::string where = fmt::format("{}:{}", key, line);
    const auto added = for_each_manifest(document, [&](const Json& written) {
      if (++found_ > max_manifests) return Result<>(fail(too_many_manifests()));
      return take_(written, where);
    });
    if (!added) note(where + ": " + added.error().message);
  }

  void note(const std::string& mistake) {
    clean_ = false;
    if (troubles_.mistake.empty()) troubles_.mistake = mistake;
  }

  const TakeManifest& take_;
  Troubles troubles_;
  YamlBudget budget_{.max_nodes = max_bundle_values, .max_document_nodes = max_document_values};
  std::size_t bytes_ = 0, found_ = 0;  // of all files; manifests
  bool clean_ = true;                  // the file being read
};

}  // namespace

Troubles read_files(const Json& bundle, const TakeManifest& take) {
  // By key, as kubectl takes a folder's files: of two manifests of one object, the later counts.
  std::map<std::string, std::pair<const std::string*, bool>> files;
  for (const auto& [key, value] : members(at(bundle, "data")))
    files[key] = {&text(value), at(bundle, "kind") == "Secret"};
  for (const auto& [key, value] : members(at(bundle, "binaryData"))) files[key] = {&text(value), true};
  FileReader reader(take);
  for (const auto& [key, file] : files) reader.read(key, *file.first, file.second);
  return reader.finish();
}

}  // namespace hubtether::rules::bundles
