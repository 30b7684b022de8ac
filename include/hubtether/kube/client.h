// Requests to one Kubernetes API server, with that cluster's own CA, credential and connections.
#pragma once

#include <map>

#include "hubtether/core/json.h"
#include "hubtether/kube/credentials.h"
#include "hubtether/kube/version.h"
#include "hubtether/net/http_client.h"

namespace hubtether::kube {

inline constexpr const char* merge_patch = "application/merge-patch+json";
inline constexpr const char* apply_patch = "application/apply-patch+yaml";

struct Resource {
  std::string api_version, kind, plural;
  bool namespaced = true;

  std::string path(const std::string& ns, const std::string& name = "", const std::string& subresource = "") const;
};

inline const Resource config_maps{"v1", "ConfigMap", "configmaps"};
inline const Resource events{"v1", "Event", "events"};
inline const Resource leases{"coordination.k8s.io/v1", "Lease", "leases"};

struct Call {
  std::string method = "GET";
  std::string path;
  std::string body;
  std::string content_type = "application/json";
  Duration timeout = 30s;
  bool urgent = false;  // does not wait out a pause that the server asked for
  bool secret = false;  // the server's error text may quote the body, so it is withheld
  std::function<bool()> permitted;
};

// Must outlive the tasks of `parent`.
class Client {
 public:
  enum class Role { hub, worker };
  Client(const config::Access& access, Role role, net::Scope& parent);

  Task<Result<Json>> call(Call call, Stop stop);
  Task<Result<Json>> get(std::string path, Stop stop) { return call({.path = std::move(path)}, std::move(stop)); }

  // A GET whose body goes to `sink` as it arrives, for at most `lifetime`.
  Task<Result<>> stream(Call call, std::function<Result<>(std::string_view)> sink, Duration lifetime, Stop stop);

  // Asks about one group version only, so a dead aggregated API affects only its own kinds. Answers are kept.
  Task<Result<Resource>> discover(std::string api_version, std::string kind, Stop stop, Duration timeout = 10s,
                                  bool urgent = false);
  void forget(const Resource& resource) { resources_.erase({resource.api_version, resource.kind}); }

  // Every connection is suspect: they are closed, and whatever was watched is listed again.
  void reset();
  std::uint64_t resets() const { return resets_; }
  // The server answers again, so nothing need wait any longer for it.
  void recover();
  net::Signal& recovered() { return recovered_; }

  Duration pause_left() const { return std::max(paused_until_ - Clock::now(), Duration{}); }
  Credentials& credentials() { return credentials_; }
  net::HttpClient& http() { return http_; }

 private:
  Task<Result<std::string>> send(Call call, net::Request request, Stop stop);

  Credentials credentials_;
  net::HttpClient http_;
  std::map<std::pair<std::string, std::string>, Resource> resources_;
  std::uint64_t resets_ = 0;
  net::Signal recovered_;
  Moment paused_until_;
};

// The error that a Status object, or any other body, stands for.
Error error_from(int http_status, const Json& body, bool secret = false);

}  // namespace hubtether::kube
