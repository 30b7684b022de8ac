// Applications that are shipped as revisions: the bundles on a hub, and the objects that they make on the worker.
#pragma once

#include "world/objects.h"

namespace hubtether::sim {

using App = std::size_t;
inline constexpr int last_revision = 16;

// Each application has its own objects. Their keys lie above those of all other sources.
inline constexpr Key first_shipped_key = 100, keys_per_app = 3;
inline bool is_shipped(Key key) { return key >= first_shipped_key; }
inline App app_of(Key key) { return (key - first_shipped_key) / keys_per_app; }
inline std::array<Key, keys_per_app> keys_of(App app) {
  const Key first = first_shipped_key + app * keys_per_app;
  return {first, first + 1, first + 2};
}
inline const char* app_name(App app) { return std::array{"shop", "mail"}.at(app); }

// What hubtether.io/workers may say, in the order of a rollout's stages.
enum class Audience { other_workers, canary, canary_and_early, this_worker, everyone };

struct Manifest {
  int content = 0;
  bool reads_value = false;
};

struct Revision {
  App app = 0;
  int number = 0;
  std::map<Key, Manifest> manifests;
  Audience audience = Audience::everyone;
  bool retired = false;  // it has lost the label of a bundle

  bool selects(const Profile& profile) const;

  static bool is_at(const Address& address);
  static Revision from_json(const Json& object);
  Json to_json(const Address& address) const;
};
std::ostream& operator<<(std::ostream& out, const Revision& revision);

// An application's object on the worker.
struct Rendered {
  int content = 0;
  int value = 0;  // if its manifest reads that

  auto operator<=>(const Rendered&) const = default;

  static Rendered from_json(const Json& object);
};
std::ostream& operator<<(std::ostream& out, const Rendered& rendered);

// By the mark hubtether.io/revision, or 0.
int marked_revision(const Json& object);

}  // namespace hubtether::sim
