// An update: the part of one worker's config that its fleet decides. agent/state/README.md has the format. Pure.
#pragma once

#include <map>

#include "hubtether/core/crypto.h"
#include "hubtether/core/json.h"
#include "hubtether/core/time.h"

namespace hubtether {

// Orders one worker's configs, whether `enroll` or `update` made them.
using Serial = std::uint64_t;
inline constexpr Serial max_serial = (Serial{1} << 53U) - 1;  // which every reader of JSON keeps exactly
Serial serial_in(const Json& number_or_digits);               // 0 for anything else

// Holds credentials.
struct Update {
  struct Login {
    std::string ca;
    std::string token;  // empty if that hub was down
    bool operator==(const Login&) const = default;
  };

  std::string worker;  // NAMESPACE/NAME of its record
  Serial serial = 0;
  Json config;
  std::map<std::string, Login> logins;  // by the hub's endpoint
  std::string public_key, secret_key;   // for the next update
  std::string fleet_digest;
  std::string receipt;  // only one who has decrypted the update can report this

  Json to_json() const;
  static Update from_json(const Json& json);
  bool operator==(const Update&) const = default;
};

inline std::string update_address(const std::string& ns, const std::string& name) { return ns + "/" + name; }

// One that the agent has tried, and has stored on the worker.
struct KeptUpdate {
  Update update;
  std::string hub;  // that it came through
  WallTime taken_at;
  bool operator==(const KeptUpdate&) const = default;
};

// Where the config in force came from, as /status and the worker's reports tell it.
struct UpdateStatus {
  Serial serial = 0;
  std::string key_id, fleet_digest;
  std::string hub, receipt;  // these three are empty while the config file is in force
  std::optional<WallTime> taken_at;
  Serial refused_serial = 0;  // as that update gives it, which may be a lie
  std::string refusal;

  std::string origin() const;  // for people
  Json to_json() const;
  static std::optional<UpdateStatus> from_json(const Json& json);  // someone else wrote it, so every text is cut short
  bool operator==(const UpdateStatus&) const = default;
};

}  // namespace hubtether
