// Rows that are the same for many workers, shown once. A namespace that has the worker's name in it counts as the same.
#pragma once

#include <map>

#include "output.h"

namespace hubtether::cli {

class WorkerGroups {
 public:
  using Row = std::vector<std::string>;

  void add(const std::string& worker, const Row& row);
  bool empty() const { return groups_.empty(); }

  Table table(const Row& headings) const;  // with the workers in the first column
  std::vector<std::string> lines() const;  // of rows with one cell

 private:
  struct Group {
    Row shown;  // as the workers have it, for as long as they all have the same
    std::vector<std::string> workers;
  };

  std::map<Row, Group> groups_;
};

}  // namespace hubtether::cli
