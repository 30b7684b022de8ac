// Names, labels and annotations that stay on objects between releases.
#pragma once

#include <array>
#include <string_view>

namespace hubtether::marks {

inline constexpr std::string_view prefix = "hubtether.io/";
inline constexpr const char* field_manager = "hubtether";
inline constexpr const char* token_secret = "hubtether-tokens";  // beside the agent's Lease
// Also there: the sources that a standby lacks.
inline constexpr std::array kept_secrets{"hubtether-kept-1", "hubtether-kept-2", "hubtether-kept-3",
                                         "hubtether-kept-4", "hubtether-kept-5", "hubtether-kept-6",
                                         "hubtether-kept-7", "hubtether-kept-8"};
inline constexpr std::string_view report_prefix = "hubtether-";  // of a worker's Lease on a hub; its name follows

inline constexpr const char* agent_label = "hubtether.io/agent";    // on the worker: worker.namespace
inline constexpr const char* worker_label = "hubtether.io/worker";  // on a hub: the record's name
inline constexpr const char* rule = "hubtether.io/rule";
inline constexpr const char* object = "hubtether.io/object";  // names the object itself, so a copy gives itself away
inline constexpr const char* source = "hubtether.io/source";  // the bundle that it was last written for
inline constexpr const char* digest = "hubtether.io/digest";
inline constexpr const char* replaced = "hubtether.io/replaced";          // the contents that are older than this one
inline constexpr const char* keep = "hubtether.io/keep";                  // people may set it on a source too
inline constexpr const char* pull_secrets = "hubtether.io/pull-secrets";  // those of a ServiceAccount that are ours
inline constexpr std::string_view patch_prefix = "hubtether.io/patch-";   // what one JSON patch did to lists

// Set by people, on sources.
inline constexpr const char* bundle_label = "hubtether.io/bundle";
inline constexpr const char* ignore = "hubtether.io/ignore";
inline constexpr const char* recreate = "hubtether.io/recreate";
inline constexpr const char* workers = "hubtether.io/workers";
inline constexpr const char* app = "hubtether.io/app";
inline constexpr const char* revision = "hubtether.io/revision";  // also a mark: the one that an object was written for
inline constexpr const char* deleted = "hubtether.io/deleted";    // this revision takes the application away

inline constexpr std::string_view value_prefix = "values.hubtether.io/";  // of annotations on a record

// On what `fleet apply` stores.
inline constexpr const char* revision_of_label = "hubtether.io/revision-of";
inline constexpr const char* target = "hubtether.io/target";  // whom its last stage selects
inline constexpr const char* rollback_to = "hubtether.io/rollback-to";
inline constexpr const char* unfinished = "hubtether.io/unfinished";  // on a rollback

inline constexpr const char* copied = "hubtether.io/copied";        // on a standby's copy, by `fleet sync`
inline constexpr const char* outbox_label = "hubtether.io/outbox";  // on a Secret that a rescue waits on

inline constexpr const char* report = "hubtether.io/report";            // on a worker's Lease on a hub
inline constexpr const char* enrolled_label = "hubtether.io/enrolled";  // on what `fleet enroll` made for one worker
inline constexpr const char* issued_to = "hubtether.io/issued-to";  // on its account on a hub: its kube-system's uid
inline constexpr const char* token_lifetime = "hubtether.io/token-lifetime";  // also there: what its tokens ask for
inline constexpr const char* key_salt = "hubtether.io/key-salt";              // and what its update.key is derived with
inline constexpr const char* generation_label = "hubtether.io/generation";    // on a later account, and on its roles
inline constexpr const char* rotating_label = "hubtether.io/rotating";  // on that account, while older ones may work
inline constexpr const char* serial = "hubtether.io/serial";            // on the Secret with a worker's update

inline constexpr const char* claim = "hubtether.io/active-controller";
inline constexpr const char* kubeslice_mirror_label = "ha.kubeslice.io/synced-from";
inline constexpr const char* last_applied = "kubectl.kubernetes.io/last-applied-configuration";
inline constexpr const char* relocate = "hive.openshift.io/relocate";

}  // namespace hubtether::marks
