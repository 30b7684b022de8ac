// The configuration file, as typed values. docs/configuration.md is the reference.
#pragma once

#include <string>
#include <vector>

#include "hubtether/core/log.h"
#include "hubtether/core/time.h"
#include "hubtether/core/update.h"
#include "hubtether/election/election.h"
#include "hubtether/kube/access.h"
#include "hubtether/kube/list.h"
#include "hubtether/rules/catalog.h"

namespace hubtether::config {

inline constexpr const char* default_path = "/etc/hubtether/config.yaml";
inline constexpr const char* update_key_file = "update.key";  // beside it, by default

struct Record {
  std::string api_version = "controller.kubeslice.io/v1alpha1", kind = "Cluster";
  std::string ns, name, label_selector;

  kube::Query query() const { return {api_version, kind, ns, label_selector, name}; }
  bool operator==(const Record&) const = default;
};

struct Hub {
  std::string name, identity;
  kube::Access access;
  bool renew = false;
  bool operator==(const Hub&) const = default;
};

struct Worker {
  std::optional<kube::Access> access;  // nothing outside a pod, without a usable kubeconfig
  std::string mistake;                 // in the kubeconfig; it stops only the commands that need the worker
  std::string ns = "hubtether";
  int concurrency = 8;
  bool renew = false;

  bool renews() const { return renew && access && !access->kubeconfig.empty(); }  // in a pod, the kubelet does
  bool operator==(const Worker&) const = default;
};

struct Election {
  Duration poll_interval = 5s, timeout = 3s;
  bool follow_older_claims = false;
  bool operator==(const Election&) const = default;
};

struct Prune {
  Duration hold = 10min;
  int max_percent = 50;
  bool operator==(const Prune&) const = default;
};

struct SyncRule {
  enum class Type { mirror, bundle, kubeslice, sync_sets };
  std::string name;
  Type type = Type::mirror;
  rules::MirrorOptions mirror;
  rules::KubeSliceOptions kubeslice;
  rules::BundleOptions bundle;
  rules::SyncSetsOptions sync_sets;
  rules::Policy policy;
  bool operator==(const SyncRule&) const = default;
};

// Whose updates the agent takes, and which config this is.
struct Updates {
  struct Taken {
    std::string hub;
    WallTime at;
    std::string receipt;
    bool operator==(const Taken&) const = default;
  };

  crypto::PublicKey public_key;
  kube::Material secret_key;
  Serial serial = 0;
  std::string fleet_digest;
  bool is_paused_by_fleet = false;  // and not on site
  std::optional<Taken> taken;       // nothing for the config file itself

  Result<std::string> read_secret_key() const;
  UpdateStatus status() const;
  bool operator==(const Updates&) const = default;
};

struct Config {
  Record record;
  std::vector<Hub> hubs;
  Worker worker;
  Election election;
  Prune prune;
  std::optional<Duration> rollback_hold;  // nothing for never
  bool paused = false, report = false;
  HostPort listen{"127.0.0.1", 9440};
  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::text;
  std::vector<SyncRule> sync;
  std::vector<rules::PublishOptions> publish_secrets;
  std::vector<std::string> publish_files;
  std::optional<Updates> updates;

  bool operator==(const Config&) const = default;
  Result<std::size_t> find_hub(const std::string& name) const;
  Result<kube::Access> worker_access() const;  // by the config, else the pod's, else by $KUBECONFIG
  bool renews_a_hub_token() const { return std::ranges::any_of(hubs, &Hub::renew); }
  // An enrolled worker reports. Its file may be from before it had a key, and must not take it back to then.
  bool may_be_updated() const { return updates || report; }
  bool is_superseded_by(const Update& update) const;
  election::Settings election_settings() const;
  std::vector<rules::Rule> build_rules() const;  // the sync rules, then `publish` if it has Secrets
};

inline constexpr const char* publish_rule = "(publish)";  // no sync rule can have this name

// Errors read "FILE:LINE: key: what is wrong".
Result<Config> load(const std::string& path);
Result<Config> parse(const std::string& path, std::string_view text);

// A fleet file is a config without `cluster.name` and without credentials. This gives the config of one worker, still
// without credentials.
Result<Config> parse_fleet(const std::string& path, std::string_view text, const std::string& worker);

// The config in force: the installed one, with the hubs, rules and timers of an update that supersedes it.
Result<Config> with_update(const Config& installed, const KeptUpdate& kept);

Result<HostPort> parse_listen(const std::string& address);

// In a namespace or a selector, this stands for `cluster.name`.
inline constexpr std::string_view worker_variable = "${worker}";
std::string with_worker(std::string text, const std::string& worker);

// Reads only `listen` and `worker`, which locate a running agent, from a file that may be invalid elsewhere. An
// unreadable value keeps its default; an unreadable `worker` has `mistake` set.
Config salvage(const std::string& path);

// The configuration that the stock KubeSlice worker's environment variables describe.
bool has_kubeslice_environment();
Result<Config> from_kubeslice_environment();

}  // namespace hubtether::config
