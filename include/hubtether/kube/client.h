// Requests to one Kubernetes API server, with that cluster's own CA, credential and connections.
#pragma once

#include <map>

#include "hubtether/core/json.h"
#include "hubtether/core/object.h"
#include "hubtether/kube/credentials.h"

namespace hubtether::kube {

inline constexpr const char* merge_patch = "application/merge-patch+json";
inline constexpr const char* json_patch = "application/json-patch+json";
inline constexpr const char* apply_patch = "application/apply-patch+yaml";

// As `accept`, for an answer that is not needed whole.
inline constexpr const char* only_metadata =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

struct Resource {
  std::string api_version, kind, plural;
  bool namespaced = true;

  std::string path(const std::string& ns, const std::string& name = "", const std::string& subresource = "") const;
};

inline const Resource config_maps{"v1", "ConfigMap", "configmaps"};
inline const Resource secrets{"v1", "Secret", "secrets"};
inline const Resource service_accounts{"v1", "ServiceAccount", "serviceaccounts"};
inline const Resource events{"v1", "Event", "events"};
inline const Resource leases{"coordination.k8s.io/v1", "Lease", "leases"};

// For the agent's own small objects. Leaves room to open a connection over a very slow link.
inline constexpr Duration patient_timeout = 15s;

// Details of a response besides its body. They may quote the request, and so a Secret's data.
struct Remarks {
  std::vector<std::string> warnings;
  Json status;                   // of a refusal
  std::optional<WallTime> date;  // by its clock, to the second
};

struct Call {
  std::string method = "GET";
  std::string path;
  std::string body;
  std::string content_type = "application/json";
  Duration timeout = 30s;
  bool urgent = false;  // waits neither behind another call, nor out a pause that the server asked for
  bool secret = false;  // the server's error text may quote the body, so it is withheld
  std::function<bool()> permitted;
  std::string accept = "application/json";
  Remarks* remarks = nullptr;  // filled in, if given
  std::string token;           // instead of the client's own
  bool own = false;            // for one of the agent's own objects: it does not queue, or share its kind's pause
  bool impatient = false;      // fails with a 429 instead of waiting out a pause
};

// A forced server-side apply. Unlike a POST, it lets RBAC narrow the right to create by the object's name.
Call apply_call(const Resource& resource, const std::string& ns, const Json& object, const std::string& manager);

struct Lookup {
  Duration timeout = 10s;
  bool urgent = false;
  bool any_spelling = false;  // the kind may be in any case, a plural or a short name, as for kubectl
};

// Must outlive its requests.
class Client {
 public:
  Client(std::shared_ptr<Credentials> credentials, net::Peer peer, const net::Dialer& dial);
  Client(const Access& access, net::Peer peer, Scope& parent, const net::Dialer& dial = net::https);

  Task<Result<Json>> call(Call call, Stop stop);
  Task<Result<Json>> get(std::string path, Stop stop) { return call({.path = std::move(path)}, std::move(stop)); }

  // A GET whose body goes to `stream` as it arrives.
  Task<Result<>> stream(Call call, net::Stream stream, Stop stop);

  // Asks about one group version only, so a dead aggregated API affects only its own kinds. Answers are kept.
  Task<Result<Resource>> discover(std::string api_version, std::string kind, Stop stop, Lookup lookup = {});
  void forget(const Resource& resource) { resources_.erase({resource.api_version, resource.kind}); }

  // Closes every connection, and has each watch checked against a list. A response that is arriving continues until it
  // stalls for `patience`.
  void reset(Duration patience = {});
  // The same after a timeout, but it closes no connection that still works.
  void doubt(Duration patience);
  std::uint64_t resets() const { return resets_; }

  // One caller's requests find out when the server is well again. Until it says so, no watch starts over.
  void hold_off() { is_held_off_ = true; }
  bool is_held_off() const { return is_held_off_; }
  // The server answers again: ends the backoffs.
  void recover();
  Signal& recovered() { return recovered_; }

  // How much longer the server has asked for calls like this one to wait.
  Duration pause_left(const Call& call) const;
  // A hub may be behind a slow link, so saving bytes matters more there than saving CPU.
  bool is_far() const { return peer_ == net::Peer::hub; }
  // The page size of each list that has had to use smaller pages.
  std::map<std::string, int>& page_sizes() { return page_sizes_; }

  Credentials& credentials() { return *credentials_; }
  net::Transport& transport() { return *transport_; }

 private:
  Task<Result<std::string>> send(Call call, net::Request request, Stop stop);
  Duration pause_of(const std::string& flow) const;
  void begin_pause(const std::string& flow, Duration asked, MonoTime sent);

  net::Peer peer_;
  std::shared_ptr<Credentials> credentials_;
  std::unique_ptr<net::Transport> transport_;
  std::map<std::pair<std::string, std::string>, Resource> resources_;
  std::map<std::string, int> page_sizes_;
  std::uint64_t resets_ = 0;
  bool is_held_off_ = false;
  Signal recovered_;
  struct Pause {
    MonoTime until;
    Duration length{};
  };
  std::map<std::string, Pause> pauses_;  // by flow, until one of its requests is served
};

// The error that a Status object, or any other body, stands for.
Error error_from(int http_status, const Json& body, bool secret = false);

}  // namespace hubtether::kube
