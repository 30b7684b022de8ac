// The keys of each section of the config. The parser refuses any other, and a test holds the chart's schema to this.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace hubtether::config {

inline const std::map<std::string, std::vector<std::string>> known_keys{
    {"",
     {"cluster", "hubs", "worker", "election", "prune", "rollback", "paused", "report", "listen", "log", "sync",
      "publish", "updates"}},
    {"cluster", {"namespace", "name", "labelSelector", "kind", "apiVersion"}},
    {"hubs[]",
     {"name", "endpoint", "identity", "caFile", "tokenFile", "certFile", "keyFile", "kubeconfig", "context",
      "addresses", "tlsServerName", "proxyURL", "renew"}},
    {"worker", {"kubeconfig", "context", "namespace", "concurrency", "renew"}},
    {"election", {"pollInterval", "timeout", "olderClaims"}},
    {"prune", {"hold", "maxPercent"}},
    {"rollback", {"hold"}},
    {"updates", {"publicKey", "keyFile", "serial", "fleetDigest", "pausedByFleet"}},
    {"log", {"level", "format"}},
    {"sync[]", {"name", "mirror", "bundle", "kubeslice", "syncSets", "recreate", "ignore"}},
    {"sync[].mirror",
     {"apiVersion", "kind", "labelSelector", "namespace", "toNamespace", "direction", "adopt", "recreate", "ignore"}},
    {"sync[].bundle",
     {"kind", "namespace", "labelSelector", "toNamespace", "namespaces", "adopt", "recreate", "ignore"}},
    {"sync[].kubeslice", {"excludedNamespaces", "recreate", "ignore"}},
    {"sync[].syncSets", {"secrets", "recreate", "ignore"}},
    {"sync[].syncSets.secrets[]", {"namespace", "name"}},
    {"publish[]", {"secret", "restart", "kubeconfigFile"}},
    {"publish[].secret", {"namespace", "name"}}};

}  // namespace hubtether::config
