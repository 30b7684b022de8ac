// One cluster's CA and credential, kept current as files are replaced and plugin tokens expire.
#pragma once

#include <map>

#include "hubtether/core/file.h"
#include "hubtether/kube/access.h"
#include "hubtether/net/tls.h"
#include "hubtether/runtime/task.h"

namespace hubtether::kube {

struct Secrets {
  net::TlsMaterial tls;
  std::string token;
  std::optional<WallTime> expires;  // only as a plugin states it
  bool operator==(const Secrets&) const = default;
};

// Runs a client-go credential plugin. The CA of the result is left empty.
Task<Result<Secrets>> run_plugin(ExecPlugin plugin, Route route, std::string ca, Stop stop);

// One for each cluster, shared by all that need it. Create it with make_shared.
class Credentials : public std::enable_shared_from_this<Credentials> {
 public:
  Credentials(Access access, Scope& parent);

  // Cheap when nothing has changed. Waits up to `timeout` for a plugin, which then carries on by itself.
  Task<Result<>> refresh(Duration timeout, Stop stop);
  Result<> refresh_files();  // runs no plugin

  void set_login(Login login);  // the next request uses it

  const Secrets& current() const { return current_; }
  const Access& access() const { return access_; }
  const Route& route() const { return access_.route; }

  // The server answered 401, so a plugin's token is no good whatever its date. False if there is no such token, or it
  // is too new to replace.
  bool rejected();
  std::optional<WallTime> rejected_at() const { return rejected_at_; }

  // A renewed token stands in for the one that the operator gave, as use_of() decides.
  const std::string& given_token() const { return given_token_; }
  void set_renewal(std::optional<Renewal> renewal);
  const std::optional<Renewal>& known_renewal() const { return renewal_; }
  const Renewal* renewal() const;  // if it is in use
  // After a 401, the other of the given and the renewed token, or empty. If it is accepted, it stays in use.
  std::string other_token(const std::string& refused) const;
  void prefer(const std::string& accepted);
  std::string renewal_error;  // kept by whoever renews

  bool has_plugin() const { return plugin_.has_value(); }
  std::optional<WallTime> credential_expiry() const { return credential_expiry_; }
  // A message with the remedy, if the credential has expired by the local clock. Otherwise empty.
  std::string expiry_notice() const;
  std::optional<WallTime> ca_expiry() const { return ca_expiry_; }              // of the certificate that lasts longest
  const std::vector<std::string>& authorities() const { return authorities_; }  // the ids of the CA bundle's

 private:
  Result<> read_files();
  void use(Secrets latest);
  RenewalUse renewal_use() const;
  const std::string& chosen_token() const;
  void choose_token();
  Task<> renew(std::shared_ptr<Credentials> kept_alive);

  Access access_;
  Scope scope_;
  Secrets current_;
  std::optional<WallTime> credential_expiry_, ca_expiry_, rejected_at_;
  std::vector<std::string> authorities_;

  std::string given_token_;
  std::optional<Renewal> renewal_;
  bool fell_back_ = false;

  std::string token_file_, certificate_file_;  // empty for what a kubeconfig holds itself
  std::map<std::string, FileStamp> stamps_;
  Result<> files_ = fail("not read yet");
  MonoTime read_at_, usable_until_;

  std::optional<ExecPlugin> plugin_;
  Result<> plugin_result_ = fail("not run yet");
  bool plugin_running_ = false;
  int plugin_failures_ = 0;
  MonoTime renew_at_, issued_at_, plugin_valid_until_;
  Signal plugin_done_;
};

}  // namespace hubtether::kube
