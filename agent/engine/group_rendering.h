// Renders the chosen sources of one group. Large ones go to a side thread, so that probes, the Lease and the polls do
// not wait for them.
#pragma once

#include "hubtether/engine/packed_object.h"
#include "hubtether/runtime/side_thread.h"
#include "hubtether/table/source_tracker.h"

namespace hubtether::engine {

class GroupRendering {
 public:
  GroupRendering(std::vector<PackedObject> sources, rules::Inputs::RenderGroup render, table::Hasher hasher)
      : sources_(std::move(sources)), render_(std::move(render)), hasher_(std::move(hasher)) {}

  // Whether it may keep the loop from other work for more than a few milliseconds.
  bool may_take_long(const rules::Rule& rule);

  void run(rules::Inputs& inputs);
  // The same on a side thread. `inputs` is still called on the loop, and must outlive this.
  void start(rules::Inputs& inputs, std::function<void()> ended);
  bool is_running() const { return thread_ && !thread_->has_ended(); }

  // It fails for a source that has a shape which the rule did not expect.
  Result<table::HashedSources> take() { return std::move(result_); }

 private:
  void unpack();

  const std::vector<PackedObject> sources_;
  const rules::Inputs::RenderGroup render_;
  const table::Hasher hasher_;
  std::vector<Json> unpacked_;
  Result<table::HashedSources> result_;
  std::optional<runtime::SideThread> thread_;  // last, so that it ends before the rest goes
};

}  // namespace hubtether::engine
