// Cuts a streamed body into objects, so that memory follows the largest object and not the whole answer.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "hubtether/core/json.h"
#include "hubtether/net/memory_budget.h"

namespace hubtether::kube {

using ObjectSink = std::function<Result<>(Json)>;

// An API server accepts objects that nest deeper than the agent reads. Such an object loses its deepest levels, and is
// marked with a defect. An answer with more than max_object_values is refused.
Result<Json> parse_answer(std::string_view text);

// The same for an object in a list or a watch, which must not fail the others: with too many values it loses its
// largest parts instead. `wrapping` levels around it do not count.
Result<Json> parse_object(std::string_view text, int wrapping = 0);

// Follows JSON text byte by byte.
struct Brackets {
  int step(char c);  // 1 where a map or list opens, and -1 where one closes

  bool in_string = false, escaped = false;
};

// A watch: one JSON object per line.
class LineSplitter {
 public:
  LineSplitter(std::size_t limit, ObjectSink sink) : limit_(limit), sink_(std::move(sink)) {}
  Result<> feed(std::string_view bytes);

 private:
  std::size_t limit_;
  ObjectSink sink_;
  net::MemoryBudget budget_;
  std::string line_;
};

// A list: each element of the top-level "items".
class ListSplitter {
 public:
  ListSplitter(std::size_t limit, ObjectSink sink) : limit_(limit), sink_(std::move(sink)) {}
  Result<> feed(std::string_view bytes);

  // The list without its items. Fails unless the body was a whole Kubernetes list.
  Result<Json> finish() const;

 private:
  bool step(char c);  // whether it ends an item

  std::size_t limit_;
  ObjectSink sink_;
  net::MemoryBudget item_room_, envelope_room_;
  std::string envelope_, item_, last_string_;
  long depth_ = 0;
  Brackets brackets_;
  bool in_items_ = false;
};

}  // namespace hubtether::kube
