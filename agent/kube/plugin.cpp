#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "hubtether/core/json.h"
#include "hubtether/core/text.h"
#include "hubtether/kube/credentials.h"
#include "hubtether/runtime/posix.h"

namespace hubtether::kube {
namespace {

constexpr Duration plugin_timeout = 10s;

// Enough for the plugin to reach the cluster itself.
Json cluster_info(const ExecPlugin& plugin, const Route& route, const std::string& ca) {
  Json cluster = {{"server", route.endpoint.str()}};
  if (!ca.empty()) cluster["certificate-authority-data"] = base64_encode(ca);
  if (!route.tls_server_name.empty()) cluster["tls-server-name"] = route.tls_server_name;
  if (route.proxy) cluster["proxy-url"] = route.proxy->str_with_login();
  if (!plugin.cluster_extension.empty()) cluster["config"] = reparse(plugin.cluster_extension);
  return cluster;
}

std::vector<std::string> environment_for(const ExecPlugin& plugin, const Route& route, const std::string& ca) {
  Json info = {{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}, {"spec", {{"interactive", false}}}};
  if (plugin.wants_cluster) info["spec"]["cluster"] = cluster_info(plugin, route, ca);
  std::map<std::string, std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view entry = *each;
    variables.emplace(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  }
  variables.erase("NOTIFY_SOCKET");
  for (const auto& [name, value] : plugin.env) variables[name] = value;
  variables["KUBERNETES_EXEC_INFO"] = dump(info);
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> c_array(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

// In a process group of its own, so that its children end with it. Its stderr is dropped: it may show a credential.
Result<pid_t> spawn_writing_to(const Descriptor& output, std::vector<std::string> args, std::vector<std::string> env) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, args[0].c_str(), &files, &attributes, c_array(args).data(), c_array(env).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return fail(std::generic_category().message(error));
  return child;
}

Secrets read_exec_credential(const std::string& output) {
  const Json answer = parse_json(output).value_or(Json());
  const Json& status = at(answer, "status");
  return {.tls = {.certificate = text_at(status, "clientCertificateData"), .key = text_at(status, "clientKeyData")},
          .token = std::string(trim(text_at(status, "token"))),
          .expires = parse_time(text_at(status, "expirationTimestamp"))};
}

}  // namespace

Task<Result<Secrets>> run_plugin(ExecPlugin plugin, Route route, std::string ca, Stop stop) {
  const auto failed = [&](const std::string& how) {
    return fail(fmt::format("the credential plugin {} {}", plugin.command, how), Fault::credential);
  };
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) co_return failed("did not start: " + system_error_text());
  Descriptor reading(ends[0]);
  plugin.args.insert(plugin.args.begin(), plugin.command);
  const auto child = spawn_writing_to(Descriptor(ends[1]), plugin.args, environment_for(plugin, route, ca));
  if (!child) {
    co_return failed("did not start: " + child.error().message + (plugin.install_hint.empty() ? "" : ". ") +
                     plugin.install_hint);
  }

  const MonoTime deadline = runtime::now() + plugin_timeout;
  const auto output = co_await runtime::read_to_end(reading.release(), max_file_size, plugin_timeout, stop);
  int status = 0;
  bool killed = false;
  while (waitpid(*child, &status, WNOHANG) == 0) {
    killed = killed || !output || stop.stop_requested() || runtime::now() > deadline;
    if (killed) kill(-*child, SIGKILL);
    co_await runtime::sleep(2ms, {});
  }
  if (killed || !output)
    co_return failed("did not finish within " + format_duration(plugin_timeout) + " and 1 MiB of output");
  if (status != 0) {
    co_return failed(fmt::format("ended with status {}; run it by hand to see why",
                                 WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)));
  }
  Secrets given = read_exec_credential(*output);
  if (!given.token.empty() || !given.tls.certificate.empty()) co_return given;
  co_return failed("printed no ExecCredential with a token or a certificate");
}

}  // namespace hubtether::kube
