// One cluster's CA and credential, kept current as files are replaced and plugin tokens expire.
#pragma once

#include <map>

#include "hubtether/config/access.h"
#include "hubtether/core/file.h"
#include "hubtether/net/async.h"
#include "hubtether/net/tls.h"

namespace hubtether::kube {

struct Secrets {
  net::TlsMaterial tls;
  std::string token;
  std::optional<Instant> expires;  // only as a plugin states it
  bool operator==(const Secrets&) const = default;
};

// Runs a client-go credential plugin. The CA of the result is left empty.
Task<Result<Secrets>> run_plugin(config::ExecPlugin plugin, config::Route route, std::string ca, Stop stop);

// Must outlive the tasks of `parent`.
class Credentials {
 public:
  Credentials(config::Access access, net::Scope& parent);

  // Cheap when nothing has changed. Waits up to `timeout` for a plugin, which then carries on by itself.
  Task<Result<>> refresh(Duration timeout, Stop stop);
  Result<> refresh_files();  // runs no plugin

  const Secrets& current() const { return current_; }
  const config::Route& route() const { return access_.route; }

  // The server answered 401, so a plugin's token is no good whatever its date.
  void rejected();

  std::optional<Instant> credential_expiry() const;
  std::optional<Instant> ca_expiry() const;  // of the certificate that lasts longest

 private:
  Result<> read_files();
  Task<> renew();

  config::Access access_;
  net::Scope scope_;
  Secrets current_;

  std::map<std::string, FileStamp> stamps_;
  Result<> files_ = fail("not read yet");
  Moment read_at_, usable_until_;

  std::optional<config::ExecPlugin> plugin_;
  Result<> plugin_result_ = fail("not run yet");
  bool plugin_running_ = false;
  int plugin_failures_ = 0;
  Moment renew_at_, issued_at_, plugin_valid_until_;
  net::Signal plugin_done_;
};

}  // namespace hubtether::kube
