// What following a hub would do on the worker, whether it would be held or not. Pure.
#pragma once

#include "hubtether/report/report.h"

namespace hubtether::report {

struct Difference {
  const Entry* entry;
  Action action;  // write or prune
  std::size_t rule;
  bool is_rollback = false;  // the hub's content is older, so it would be held, or is
};

// It passes over every object, and leaves out the rules whose sources on that hub are not all known.
std::vector<Difference> differences_under(const View& view, std::size_t hub);

struct Forecast {
  std::size_t changes = 0, rollbacks = 0, prunes = 0;  // the last two are among the first
  std::size_t lacks = 0;  // objects that it has no source for, and that the followed hub has not let go of
  std::vector<std::string> first_older, first_lacking;  // a few, by name
};

// Nothing while some rule's sources on that hub are not all known.
std::optional<Forecast> forecast(const View& view, std::size_t hub);

// Why some rule cannot read its sources on that hub; nothing if all can.
std::optional<std::string> why_unreadable(const View& view, std::size_t hub);

}  // namespace hubtether::report
