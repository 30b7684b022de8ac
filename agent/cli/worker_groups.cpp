#include "worker_groups.h"

#include "hubtether/config/config.h"
#include "hubtether/core/text.h"

namespace hubtether::cli {
namespace {

constexpr std::size_t workers_named = 3;

// In each word such as "apps-w1/settings", before the slash.
std::string for_any_worker(const std::string& text, const std::string& worker) {
  std::vector<std::string> words;
  for (const std::string_view word : split(text, ' ')) {
    const std::size_t slash = word.find('/');
    const std::size_t found = slash == std::string::npos ? slash : word.substr(0, slash).rfind(worker);
    words.emplace_back(word);
    if (found != std::string::npos) words.back().replace(found, worker.size(), config::worker_variable);
  }
  return join(words, " ");
}

std::string workers_cell(const std::vector<std::string>& workers) {
  if (workers.size() <= workers_named) return join(workers, ",");
  return std::to_string(workers.size()) + ": " + join({workers.begin(), workers.begin() + workers_named - 1}, ",") +
         ",...";
}

}  // namespace

void WorkerGroups::add(const std::string& worker, const Row& row) {
  Row general;
  general.reserve(row.size());
  for (const std::string& cell : row) general.push_back(for_any_worker(cell, worker));
  Group& group = groups_.try_emplace(general, Group{row}).first->second;
  if (group.shown != row) group.shown = std::move(general);
  if (group.workers.empty() || group.workers.back() != worker) group.workers.push_back(worker);
}

Table WorkerGroups::table(const Row& headings) const {
  Table table{{"WORKERS"}};
  table.front().insert(table.front().end(), headings.begin(), headings.end());
  for (const auto& [general, group] : groups_) {
    auto& cells = table.emplace_back(1, workers_cell(group.workers));
    cells.insert(cells.end(), group.shown.begin(), group.shown.end());
  }
  return table;
}

std::vector<std::string> WorkerGroups::lines() const {
  std::vector<std::string> all;
  all.reserve(groups_.size());
  for (const auto& [general, group] : groups_) all.push_back(some_of(group.workers) + ": " + group.shown.front());
  return all;
}

}  // namespace hubtether::cli
