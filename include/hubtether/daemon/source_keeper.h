// Has the archive reviewed, and stores what it keeps. No write of the rules waits for this.
#pragma once

#include "hubtether/daemon/status.h"
#include "hubtether/engine/engine.h"
#include "hubtether/state/kept_store.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`; so must the engine.
class SourceKeeper {
 public:
  SourceKeeper(engine::Engine& engine, state::KeptStore store, Scope& parent);

  void planned();
  // One last, short attempt, once the tasks of `parent` have ended.
  Task<> flush();

  bool has_loaded() const { return has_loaded_; }
  KeptStatus status() const { return {archive_.kept().size(), error_}; }

 private:
  Task<> run();
  Task<Result<>> load(Stop stop);
  Task<Result<>> store(Stop stop);
  void drop_unneeded_blobs();
  std::size_t add_new_blobs();

  struct Blob {
    std::uint64_t serial = 0;
    Digest digest;
    std::size_t size = 0;
    bool fits = true;
    Digest replaces;  // that one stays until this has been written
  };

  engine::Archive& archive_;
  const std::vector<rules::Rule>& rules_;
  state::KeptStore store_;
  Scope scope_;
  std::map<engine::GroupId, Blob> blobs_;
  bool has_loaded_ = false, knows_store_ = false, is_due_ = true, has_work_left_ = false;
  std::string error_;
  Signal planned_;
};

}  // namespace hubtether::daemon
