// Gets one manifest into an API server. That is a server-side apply, unless the server refuses the manifest in a way
// that it would not refuse kubectl's create.
#pragma once

#include "hubtether/apply/refusal.h"
#include "object_api.h"

namespace hubtether::engine {

class ManifestWriter {
 public:
  ManifestWriter(ObjectApi& api, Json manifest) : api_(api), manifest_(std::move(manifest)) {}

  // On the condition that this field of the object's metadata has this value.
  Task<Result<>> write(const char* field, std::string value);

  // What the object that was read would become.
  Task<Result<Json>> dry_run();

  // Whether a server would take the manifest as a new object, if the name were free.
  Task<Result<>> check_as_new();

  // Why the latest write or dry run failed.
  const apply::Refusal& refusal() const { return refusal_; }

 private:
  Task<bool> amend();
  Task<Result<Json>> dry_run_apply();
  Task<Result<Json>> try_repeats(Json applied);
  Task<Result<bool>> drop_stored_repeats();
  Json with_repeats(Json object) const;
  Conditional patch_to(Json object) const;
  Task<Result<>> write_with_repeats(Json applied);

  ObjectApi& api_;
  Json manifest_;
  std::vector<apply::Refusal::Repeating> repeats_;  // lists that `manifest_` now has without their repeated keys
  std::vector<std::string> unknown_fields_;         // that it now lacks
  apply::Refusal refusal_{Json()};
};

}  // namespace hubtether::engine
