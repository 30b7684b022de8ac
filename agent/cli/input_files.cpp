#include "input_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "hubtether/core/file.h"
#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"

namespace hubtether::cli {
namespace {

namespace fs = std::filesystem;

Result<std::string> read_to_end(std::FILE* file, std::size_t& bytes_left) {
  std::string content;
  std::array<char, std::size_t{64} << 10> piece{};
  while (std::feof(file) == 0 && content.size() <= bytes_left) {
    content.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file));
    if (std::ferror(file) != 0) return fail(system_error_text());
  }
  if (content.size() > bytes_left)
    return fail(fmt::format("with it, the files are larger than the limit of {} MiB", max_yaml_bytes >> 20U));
  bytes_left -= content.size();
  return content;
}

Result<fleet::InputFile> read_input(const std::string& path, std::size_t& bytes_left) {
  const std::string name = path == "-" ? "stdin" : path;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (path != "-" && !file) return fail("cannot read " + name + ": " + system_error_text());
  auto content = read_to_end(file ? file.get() : stdin, bytes_left);
  if (!content) return fail("cannot read " + name, content.error());
  return fleet::InputFile{name, std::move(*content)};
}

bool has_manifest_suffix(const fs::path& path) {
  const std::string suffix = lowercase((path.extension() == ".gz" ? path.stem() : path).extension().string());
  return suffix == ".yaml" || suffix == ".yml" || suffix == ".json";
}

// Hidden entries are an editor's, git's or the kubelet's.
Result<std::vector<std::string>> manifests_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (has_manifest_suffix(entry->path()) && !entry->is_directory(error)) {
      paths.push_back(entry->path());
    }
  }
  if (error) return fail("cannot read " + folder + ": " + error.message());
  std::ranges::sort(paths);
  return paths;
}

// Someone has switched it off. A file with nothing at all is what a failed command leaves, and so is a mistake.
bool is_commented_out(const std::string& content) {
  const std::string text = decode_text(content).value_or("");
  return text.find('#') != std::string::npos && std::ranges::all_of(lines_of(text), [](std::string_view line) {
           return trim(line).empty() || trim(line) == "---" || trim(line).starts_with('#');
         });
}

}  // namespace

Result<std::vector<fleet::InputFile>> read_input_files(const std::vector<std::string>& paths) {
  std::vector<fleet::InputFile> files;
  std::size_t bytes_left = max_yaml_bytes;
  for (const std::string& given : paths) {
    std::error_code ignored;  // reading it says why
    const bool is_folder = given != "-" && fs::is_directory(given, ignored);
    const auto named = is_folder ? manifests_in(given) : std::vector{given};
    if (!named) return fail(named.error());
    const std::size_t before = files.size();
    for (const std::string& path : *named) {
      auto file = read_input(path, bytes_left);
      if (!file) return fail(file.error());
      if (!is_folder || !is_commented_out(file->content)) files.push_back(std::move(*file));
    }
    if (files.size() == before) return fail(given + " has no manifest in a .yaml, .yml or .json file");
  }
  return files;
}

}  // namespace hubtether::cli
