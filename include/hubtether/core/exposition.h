// Metrics as Prometheus text. Each name gets the prefix hubtether_.
#pragma once

#include <fmt/core.h>

#include <functional>

#include "hubtether/core/json.h"
#include "hubtether/core/text.h"
#include "hubtether/core/time.h"

namespace hubtether {

inline constexpr const char* exposition_type = "text/plain; version=0.0.4; charset=utf-8";

class Exposition {
 public:
  using Labels = std::vector<std::pair<const char*, std::string>>;

  void family(const char* name, const char* help) {
    name_ = std::string("hubtether_") + name;
    text_ +=
        fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, name_.ends_with("_total") ? "counter" : "gauge");
  }

  template <typename Number>
  void sample(Number value, const Labels& labels = {}) {
    std::vector<std::string> pairs;
    // Without control characters, JSON's quoting is Prometheus's.
    for (const auto& [label, content] : labels) pairs.push_back(label + ("=" + dump(printable(content))));
    text_ +=
        fmt::format("{}{} {}\n", name_, pairs.empty() ? "" : "{" + join(pairs, ",") + "}", static_cast<double>(value));
  }

  template <typename Number>
  void single(const char* name, const char* help, Number value) {
    family(name, help);
    sample(value);
  }

  // One sample for each hub or rule for which the value is known.
  template <typename Entry, typename Value>
  void each(const char* name, const char* help, const std::vector<Entry>& entries, const char* label, Value value) {
    family(name, help);
    for (const Entry& entry : entries) {
      if (const auto known = std::optional(std::invoke(value, entry))) sample(*known, {{label, entry.name}});
    }
  }

  void sample(WallTime time, const Labels& labels) { sample(time.seconds, labels); }

  std::string take() { return std::move(text_); }

 private:
  std::string name_, text_;
};

}  // namespace hubtether
