// What `fleet update` sends to one worker, and what that would change there. Pure.
#pragma once

#include "hubtether/fleet/roster.h"

namespace hubtether::fleet {

// The fleet's key, and the one that it replaces. A worker that has the old one is handed the new one.
struct FleetKeys {
  crypto::SigningKey current;
  std::optional<crypto::SigningKey> old;

  bool has(const std::string& key_id) const;
  FleetKeys needed_by(const Member& member) const;  // the old one only if it may still have that
};

// Above every serial that is known. It is also at least the time in milliseconds, so it goes on rising after the hubs
// have forgotten a worker, or were restored from a backup.
Result<Serial> next_serial(Serial highest_known, WallTime now);
// A stolen token can forge a report, so a number that is far ahead of the clock counts as 0.
Serial reported_serial(const Member& member, WallTime now);
Serial reported_generation(const Member& member, WallTime now);  // the newest of its accounts
bool has_missed_a_rotation(const Member& member);                // on some hub

// Of the file's rules, timers and routes. A report tells of the hubs and their CAs itself.
std::string digest_of(const FleetFile& file);

// `hubs` is parallel to the config's, and has no token for a hub that is down.
Update make_update(const FleetFile& file, const config::Config& config, const std::vector<rules::HubAccess>& hubs,
                   Serial serial, const crypto::SigningKey& key, Serial salt);

// Signed with each key.
Result<Json> update_secret(const FleetFile& file, const config::Record& record, const Update& update,
                           const FleetKeys& keys, Serial salt);

// What the fleet file says now, to compare the reports with.
struct Target {
  election::Settings settings;
  std::string digest;
  std::map<std::string, std::vector<std::string>> authorities;  // by hub, where they are known
};

std::vector<std::string> changes_for(const hub::WorkerReport& report, const Target& target);

// Whether it runs other rules than the file's, and can be updated. It then needs its present rights until it has been.
bool awaits_update(const Member& member, const FleetFile& file);

// New files win over the update in force. This gives a hub for which they would take its token away, or an empty name.
// `hubs` has the files' tokens, and `generation` is that of its newest account.
std::string hub_lost_by_files(const Member& member, const config::Config& config,
                              const std::vector<rules::HubAccess>& hubs, Serial generation);

// Why it is sent no update. `answering` has the hubs that are up. Completes "worker-1: ...".
std::string obstacle_to_update(const Member& member, const FleetFile& file, const FleetKeys& keys,
                               const std::vector<std::size_t>& answering);

}  // namespace hubtether::fleet
