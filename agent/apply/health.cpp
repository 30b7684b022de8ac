#include "hubtether/apply/health.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::apply {
namespace {

constexpr const char* unobserved = "its controller has not seen its latest change";

// The condition in words, if the object has it with that status.
std::string condition(const Json& object, const char* type, const char* status) {
  for (const Json& each : elements(at(object, "status", "conditions"))) {
    if (text_at(each, "type") != type || text_at(each, "status") != status) continue;
    std::string words = fmt::format("{} is {}", type, status);
    for (const char* field : {"reason", "message"})
      words += text_at(each, field).empty() ? "" : ": " + text_at(each, field);
    return shorten(words, 300);
  }
  return "";
}

std::string first_of(std::initializer_list<std::string> reasons) {
  const auto* found = std::ranges::find_if_not(reasons, &std::string::empty);
  return found == reasons.end() ? "" : *found;
}

std::string shortfall(const Json& object, const char* counter, std::int64_t wanted, const char* state) {
  const std::int64_t count = integer(at(object, "status", counter));
  return count < wanted ? fmt::format("{} of {} pods are {}", count, wanted, state) : "";
}

std::string surplus(const Json& object, std::int64_t wanted) {
  const std::int64_t old = integer(at(object, "status", "replicas")) - wanted;
  return old > 0 ? fmt::format("{} old pods have yet to stop", old) : "";
}

// `part` is the status, or one of its conditions.
bool is_behind(const Json& object, const Json& part) {
  return integer(at(part, "observedGeneration")) < integer(at(object, "metadata", "generation"));
}

bool has_replicas(const rules::Key& key) {
  return key.group == "apps" || (key.group.empty() && key.kind == "ReplicationController");
}

std::string deployment_trouble(const Json& object, std::int64_t replicas) {
  return first_of({condition(object, "Progressing", "False"), condition(object, "ReplicaFailure", "True"),
                   shortfall(object, "updatedReplicas", replicas, "up to date"),
                   shortfall(object, "availableReplicas", replicas, "available"), surplus(object, replicas),
                   condition(object, "Available", "False")});
}

std::string workload_trouble(const std::string& kind, const Json& object) {
  if (is_behind(object, at(object, "status"))) return unobserved;
  const Json& spec = at(object, "spec");
  const std::int64_t replicas = integer(at(spec, "replicas"));
  const bool rolls = text_at(spec, "updateStrategy", "type") != "OnDelete";
  if (kind == "Deployment") return deployment_trouble(object, replicas);
  if (kind == "StatefulSet") {
    const std::int64_t to_update = replicas - integer(at(spec, "updateStrategy", "rollingUpdate", "partition"));
    return first_of({shortfall(object, "readyReplicas", replicas, "ready"),
                     shortfall(object, "updatedReplicas", rolls ? to_update : 0, "up to date"),
                     surplus(object, replicas)});
  }
  if (kind == "DaemonSet") {
    const std::int64_t nodes = integer(at(object, "status", "desiredNumberScheduled"));
    return first_of({shortfall(object, "numberAvailable", nodes, "available"),
                     shortfall(object, "updatedNumberScheduled", rolls ? nodes : 0, "up to date")});
  }
  return first_of({condition(object, "ReplicaFailure", "True"),
                   shortfall(object, "availableReplicas", replicas, "available"), surplus(object, replicas)});
}

// A Job that is running is doing what it should.
std::string job_trouble(const Json& object) {
  const bool started = at(object, "status").contains("startTime") || !condition(object, "Complete", "True").empty();
  return first_of({condition(object, "Failed", "True"),
                   started || is_true(at(object, "spec", "suspend")) ? "" : "it has not started"});
}

std::string pod_trouble(const Json& object) {
  const std::string& phase = text_at(object, "status", "phase");
  if (phase == "Succeeded" || !condition(object, "Ready", "True").empty()) return "";
  return first_of(
      {condition(object, "PodScheduled", "False"), condition(object, "Ready", "False"), "its phase is " + phase});
}

std::string definition_trouble(const Json& object) {
  if (const std::string refused = condition(object, "NamesAccepted", "False"); !refused.empty()) return refused;
  if (!condition(object, "Established", "True").empty()) return "";
  return first_of({condition(object, "Established", "False"), "it is not established yet"});
}

std::string claim_trouble(const Json& object) {
  const std::string& phase = text_at(object, "status", "phase");
  return phase == "Bound" ? "" : "it is not bound; its phase is " + shorten(phase, 40);
}

// A status that names no generation is taken to be current.
std::string general_trouble(const Json& object) {
  const auto is_stale = [&](const Json& part) {
    return at(part, "observedGeneration").is_number() && is_behind(object, part);
  };
  const auto is_stale_ready = [&](const Json& each) { return at(each, "type") == "Ready" && is_stale(each); };
  const Json& status = at(object, "status");
  if (is_stale(status) || std::ranges::any_of(elements(at(status, "conditions")), is_stale_ready)) return unobserved;
  return first_of({condition(object, "Stalled", "True"), condition(object, "Ready", "False"),
                   condition(object, "Ready", "Unknown"), condition(object, "Reconciling", "True")});
}

}  // namespace

std::string why_unhealthy(const rules::Key& key, const Json& object) {
  const auto is = [&](const char* group, const char* kind) { return key.kind == kind && key.group == group; };
  if (!object.contains("status")) return "";
  if (has_replicas(key)) return workload_trouble(key.kind, object);
  if (is("batch", "Job")) return job_trouble(object);
  if (is("", "Pod")) return pod_trouble(object);
  if (is("", "PersistentVolumeClaim")) return claim_trouble(object);
  if (is("apiextensions.k8s.io", "CustomResourceDefinition")) return definition_trouble(object);
  return general_trouble(object);
}

// A rollout begins with a change, or with a controller's first look.
bool is_rolling_out(const rules::Key& key, const Json& object) {
  const bool has_begun =
      integer(at(object, "metadata", "generation")) > 1 || at(object, "status").contains("observedGeneration");
  return has_replicas(key) && has_begun && !why_unhealthy(key, object).empty();
}

}  // namespace hubtether::apply
