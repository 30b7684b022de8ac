// `check`: would a failover work? Each cluster is taken step by step, as far as it gets.
#include <fmt/core.h>

#include <algorithm>

#include "dry_run.h"
#include "hubtether/admin/inspect.h"
#include "hubtether/core/marks.h"
#include "hubtether/hub/record.h"
#include "hubtether/state/store.h"
#include "mapped_secrets.h"

namespace hubtether::admin {
namespace {

using Answer = election::Observation::Answer;

constexpr Duration expiry_notice = 24h * 14;
constexpr Duration tolerated_skew = 1min;

bool is_mirrored(const Json& record) {
  return at(record, "metadata", "labels").contains(marks::kubeslice_mirror_label);
}

bool is_owned_on_worker(const table::HubDesired* winner) {
  return winner != nullptr && winner->object->key.side == rules::Side::worker && rules::is_owned(winner->object->mode);
}

struct Gap {
  std::size_t older = 0, lost = 0;  // what the worker would have to give up
  std::size_t unsynced = 0;         // the hub lacks them too, but so does the worker, as before the agent's first run
  std::size_t differing = 0;
};

// The dry run follows hub 0. That is the Active, or `hub` itself if there is none.
Gap gap_of(const plan::View& view, std::size_t hub) {
  Gap gap;
  for (const report::Difference& difference : report::differences_under(view, hub)) {
    gap.older += difference.is_rollback ? 1 : 0;
    gap.lost += hub == 0 && difference.action == plan::Action::prune ? 1 : 0;
  }
  for (const table::Entry& entry : view.objects.entries()) {
    const table::HubDesired *active = entry.second.winner(0), *standby = entry.second.winner(hub);
    if (!is_owned_on_worker(active) && !is_owned_on_worker(standby)) continue;
    if (standby == nullptr) {
      ++(entry.second.live && entry.second.live->owned ? gap.lost : gap.unsynced);
    } else if (active == nullptr || active->object->digest != standby->object->digest) {
      gap.differing += view.guard.would_hold(entry, hub) ? 0 : 1;
    }
  }
  return gap;
}

// Whether a hub that stands by has what the worker has. `hub` is an index into the dry run's hubs.
Step check_content(const plan::View& view, std::size_t hub, const std::string& name) {
  for (std::size_t rule = 0; rule < view.rules.size(); ++rule) {
    const CacheState& state = view.caches.of_hub(hub)[rule].state;
    if (state.whole() || !view.rules[rule].syncs_objects) continue;
    return {name, "content", Grade::failed, "rule " + view.rules[rule].name + ": " + state.error,
            "let the agent list its sources there"};
  }
  const Gap gap = gap_of(view, hub);
  const std::string detail = fmt::format("objects that it has older: {}, lacks: {}, has otherwise: {}", gap.older,
                                         gap.lost + gap.unsynced, gap.differing);
  if (gap.older + gap.lost > 0) {
    const std::string remedy = fmt::format(
        "see `hubtether diff {0}`; repair what copies to that hub, or apply `hubtether rescue {0}` there", name);
    return {name, "content", Grade::failed, detail, remedy};
  }
  if (gap.unsynced > 0) return {name, "content", Grade::warning, detail, "copy the Active hub's sources to it"};
  return {name, "content", Grade::ok, detail};
}

// KubeSlice's mirror updates only the objects that it made. So a hub that was once Active stays as it was left.
std::optional<Step> check_kubeslice_mirror(const std::string& name, const Json& record, bool names_itself,
                                           const Json& active_record) {
  const bool is_kubeslice = text_at(record, "apiVersion").starts_with("controller.kubeslice.io/");
  if (!is_kubeslice || is_mirrored(record) || !(names_itself || is_mirrored(active_record))) return std::nullopt;
  return Step{name, "mirror", Grade::warning,
              fmt::format("it was demoted, and KubeSlice's mirror no longer updates it: its Cluster lacks the label {}",
                          marks::kubeslice_mirror_label),
              "empty its project, so that the mirror makes the objects again; see \"Failing back\" in the runbook"};
}

class Checkup {
 public:
  Checkup(Session& session, bool offline) : session_(session), offline_(offline) {}

  Task<std::vector<Step>> run() {
    cluster_ = "config";
    passed("syntax", fmt::format("hubs: {}, sync rules: {}", hubs_.size(), config_.sync.size()));
    if (config_.updates) check_updates(*config_.updates);
    // First, as a claim on any hub is compared with the CA of the hub that it names.
    for (Cluster& hub : hubs_) hub.client().credentials().refresh_files();
    if (!offline_) needs_ = (co_await with_mapped_secrets(session_, config_, timeout_)).config;
    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) co_await check_hub(hub);
    co_await check_worker();
    if (!offline_) {
      const election::Decision decision = election::decide(config_.election_settings(), observations_, memory_);
      co_await check_standbys(decision.active);
      check_election(decision);
    }
    co_return steps_;
  }

 private:
  void passed(const char* step, std::string detail) {
    steps_.push_back({cluster_, step, Grade::ok, std::move(detail)});
  }
  void warned(const char* step, std::string detail, std::string remedy) {
    steps_.push_back({cluster_, step, Grade::warning, std::move(detail), std::move(remedy)});
  }
  bool failed(const char* step, std::string detail, std::string remedy) {
    steps_.push_back({cluster_, step, Grade::failed, std::move(detail), std::move(remedy)});
    return false;
  }

  void check_updates(const config::Updates& updates) {
    const std::string origin = updates.status().origin();
    passed("source",
           offline_ || !worker_ ? origin + "; an update that is stored on the worker would replace it" : origin);
    if (const auto key = updates.read_secret_key(); !key)
      warned("updates", key.error().message, "install that file, or this worker can take no update");
  }

  void dated(const char* step, const std::string& what, std::optional<WallTime> expiry, bool renews_itself) {
    if (!expiry || renews_itself) return passed(step, what);
    const Duration left = *expiry - runtime::wall_time();
    const std::string detail = what + (left < 0s ? "; expired " : "; expires ") + format_time(*expiry);
    if (left >= expiry_notice) return passed(step, detail);
    const std::string remedy = "replace the file in time; the agent picks it up without a restart";
    left < 0s ? static_cast<void>(failed(step, detail, remedy)) : warned(step, detail, remedy);
  }

  // The agent renews a token at half its lifetime. Offline, a hub's renewed token is out of sight.
  void check_renewal(const kube::Credentials& credentials, const std::string& what) {
    const kube::TokenClaims claims = kube::claims_of(credentials.current().token);
    if (!claims.account) {
      failed("credential", "`renew` is set, but this is not a ServiceAccount's token",
             "give it one, or take `renew` out");
    } else if (offline_ || !claims.lifetime) {
      passed("credential", what);
    } else if (const std::string detail = what + "; expires " + format_time(*claims.expires);
               *claims.expires - runtime::wall_time() > *claims.lifetime / 4) {
      passed("credential", detail + ", and renews itself");
    } else {
      warned("credential", detail + ", and has not been renewed", "start the agent, or see why in `hubtether status`");
    }
  }

  // The step that failed last, as the election would have seen it.
  Answer failed_answer() const {
    const std::string& step = steps_.back().name;
    if (steps_.back().result != Grade::failed || step == "route") return Answer::unreachable;
    return step == "tls" ? Answer::bad_certificate : Answer::unauthorized;
  }

  Task<bool> check_connection(kube::Client& client, bool renews) {
    kube::Credentials& credentials = client.credentials();
    const auto loaded = offline_ ? credentials.refresh_files() : co_await credentials.refresh(15s, {});
    if (!loaded) {
      co_return failed(loaded.error().fault == Fault::certificate ? "tls" : "credential", loaded.error().message,
                       "put a readable, valid file there, or correct the config");
    }
    if (!offline_) {
      const auto answer = co_await client.call({.path = "/api", .timeout = timeout_}, {});
      const Error error = answer ? Error{} : answer.error();
      const bool rejected = error.status == 401 || error.status == 403 || error.fault == Fault::credential;
      if (!answer && !rejected && error.fault != Fault::certificate) {
        co_return failed("route", error.message,
                         "check the endpoint, addresses, proxy and firewall, and that the API server runs");
      }
      passed("route", credentials.route().endpoint.str() + " answers");
      if (error.fault == Fault::certificate) {
        co_return failed("tls", error.message,
                         "give this cluster's own CA bundle, and tlsServerName if its certificate has another name");
      }
      dated("tls", "verified against its CA", credentials.ca_expiry(), false);
      if (rejected)
        co_return failed("credential", error.message,
                         credentials.expiry_notice().empty()
                             ? "issue a credential on this cluster; this one was revoked, or belongs to another"
                             : "issue a new credential on this cluster");
    } else {
      dated("tls", "the CA bundle is readable", credentials.ca_expiry(), false);
    }
    const std::string what = offline_ ? "readable" : "accepted";
    renews ? check_renewal(credentials, what)
           : dated("credential", what, credentials.credential_expiry(), credentials.current().expires.has_value());
    co_return !offline_;
  }

  Task<> check_permissions(Cluster& cluster, rules::Side side, bool renews) {
    const std::size_t before = steps_.size();
    const auto renewing =
        renews ? kube::claims_of(cluster.client().credentials().current().token).account : std::nullopt;
    std::size_t asked = 0;
    std::set<std::string_view> features_lacking;
    const std::vector<rbac::Grant> grants = co_await cluster.grants_needed(needs_, side, renewing);
    for (const rbac::Grant& grant : grants) {
      if (!grant.unserved.empty())
        failed("kinds", grant.unserved, "install the CRD there, or correct apiVersion and kind");
      std::vector<std::string> denied;
      for (const std::string& verb : grant.verbs) {
        const auto allowed = co_await cluster.allows(grant, verb, timeout_);
        if (!allowed) {
          failed("permissions", "cannot ask: " + allowed.error().message,
                 "allow the credential to create selfsubjectaccessreviews");
          co_return;
        }
        ++asked;
        if (!*allowed) denied.push_back(verb);
      }
      if (denied.empty()) continue;
      const std::string lack = "cannot " + join(denied, ", ") + " " + grant.str();
      const char* remedy = side == rules::Side::hub ? "grant what `hubtether manifests --hub` prints"
                                                    : "apply what `hubtether manifests` prints";
      if (grant.only_for == nullptr) {
        failed("permissions", lack, remedy);
      } else if (features_lacking.insert(grant.only_for).second) {
        warned("permissions", lack + ", which is needed for " + grant.only_for, remedy);
      }
    }
    if (steps_.size() == before) passed("permissions", fmt::format("has all {} that the rules need", asked));
    if (side == rules::Side::hub && !rbac::opens_all_secrets(config_, grants)) co_await check_excess(cluster);
  }

  // A role from an earlier release, or one written by hand, may still open the cloud's credentials.
  Task<> check_excess(Cluster& hub) {
    if (std::ranges::count(config_.sync, config::SyncRule::Type::sync_sets, &config::SyncRule::type) == 0) co_return;
    const rbac::Grant secrets{config_.record.ns, "", "secrets"};
    if ((co_await hub.allows(secrets, "get", timeout_)).value_or(false)) {
      warned("secrets", "it may read all " + secrets.str() + ", and needs only those that its sets map",
             "run `hubtether fleet enroll` again, or replace its role with what `hubtether manifests --hub` prints");
    }
  }

  void check_claim(std::size_t hub, const Json& record) {
    const std::size_t before = steps_.size();
    const auto claim = election::parse_claim(election::stored_claim(record));
    if (!claim) return passed("claim", "none");
    const auto named = election::named_by(config_.election_settings(), *claim);
    if (!named && same_endpoint(claim->endpoint, config_.hubs[hub].access.route.endpoint.str())) {
      failed("claim", claim->str() + ": its own endpoint, but not the identity \"" + config_.hubs[hub].identity + "\"",
             "correct `identity`, or the hub's --ha-identity");
    } else if (!named) {
      failed("claim", claim->str() + ": no configured hub",
             "correct the `identity` or the `endpoint` of the hub that wrote it");
    }
    if (claim->updated && *claim->updated - runtime::wall_time() > tolerated_skew) {
      failed("claim", claim->str() + ": in the future, so it would beat a real promotion",
             "correct that hub's clock, and rewrite the claim");
    }
    const auto ca_of = [&](std::size_t each) {
      return hubs_[each].client().credentials().current().tls.ca.value_or("");
    };
    for (const std::string& warning : hub::claim_warnings(config_.election_settings(), record, ca_of)) {
      warned("claim", warning, "if the hub has moved or has a new CA, update the config");
    }
    if (steps_.size() == before) passed("claim", "names " + config_.hubs[*named].name + ": " + claim->str());
  }

  Task<> check_hub(std::size_t hub) {
    cluster_ = config_.hubs[hub].name;
    if (!co_await check_connection(hubs_[hub].client(), config_.hubs[hub].renew)) {
      observations_[hub].answer = failed_answer();
      co_return;
    }
    co_await check_permissions(hubs_[hub], rules::Side::hub, config_.hubs[hub].renew);
    const auto reading =
        co_await hub::read_record(hubs_[hub].client(), config_.record.query(), config_.election.timeout, {});
    const election::Observation& seen = observations_[hub] = reading.observation;
    if (seen.answer == Answer::gone && config_.record.kind == "ClusterDeployment") {
      warned("record", seen.detail, "nothing, if the cluster has yet to be relocated to this hub");
    } else if (seen.answer != Answer::record) {
      failed("record", seen.detail, "register this worker on that hub, or correct `cluster`");
    } else {
      seen.record.freeze.empty() ? passed("record", "found")
                                 : warned("record", "frozen by " + seen.record.freeze, "finish or abort what set it");
      check_claim(hub, reading.object);
      if (!seen.record.complete()) records_[hub] = reading.object;
    }
  }

  Task<> check_worker() {
    cluster_ = "worker";
    timeout_ = kube::patient_timeout;
    if (!worker_) {
      warned("route", "not checked: there is no worker.kubeconfig, and this is not running in a pod",
             "nothing, if the agent runs in a pod");
    } else if (co_await check_connection(worker_->client(), config_.worker.renews())) {
      co_await check_permissions(*worker_, rules::Side::worker, config_.worker.renews());
      auto state = co_await state::StateStore(worker_->client(), config_.worker.ns).load({});
      if (state) memory_ = std::move(state->memory);
      state ? passed("state", "readable")
            : static_cast<void>(failed("state", state.error().message, "see the runbook"));
    }
  }

  // Whether the rules can be expected to list what they need there.
  bool is_sound(const std::string& cluster) const {
    return std::ranges::none_of(steps_, [&](const Step& step) {
      return step.cluster == cluster && step.result == Grade::failed && step.name != "claim";
    });
  }

  Task<> check_standbys(std::optional<std::size_t> active) {
    std::vector<std::size_t> hubs;  // the Active first
    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
      const std::string& name = config_.hubs[hub].name;
      if (records_[hub].is_null() || !is_sound(name)) continue;
      hubs.insert(hub == active ? hubs.begin() : hubs.end(), hub);
      if (!active || hub == active) continue;
      const auto claim = election::parse_claim(election::stored_claim(records_[hub]));
      const bool names_itself = claim && election::named_by(config_.election_settings(), *claim) == hub;
      if (auto step = check_kubeslice_mirror(name, records_[hub], names_itself, records_[*active]))
        steps_.push_back(std::move(*step));
    }
    const std::size_t first_standby = !hubs.empty() && hubs.front() == active ? 1 : 0;
    if (first_standby == hubs.size() || config_.sync.empty() || !worker_ || !is_sound("worker")) co_return;

    DryRun dry_run(session_, hubs);
    const auto ran = co_await dry_run.run();
    for (std::size_t hub = first_standby; hub < hubs.size(); ++hub) {
      const std::string& name = hubs_[hubs[hub]].name();
      steps_.push_back(ran ? check_content(dry_run.view(), hub, name)
                           : Step{name, "content", Grade::failed, ran.error().message, "run `hubtether check` again"});
    }
  }

  void check_election(const election::Decision& decision) {
    cluster_ = "election";
    if (!decision.active) {
      failed("outcome", "Searching: " + decision.reason, "fix the failed steps above, or run `hubtether promote HUB`");
    } else if (decision.split_brain) {
      warned("outcome", decision.reason + ", but several hubs name themselves", "make the old Active a standby again");
    } else {
      passed("outcome", decision.reason);
    }
  }

  Session& session_;
  bool offline_;
  const config::Config& config_ = session_.config;
  config::Config needs_ = config_;  // with the Secrets that its sets map
  std::deque<Cluster>& hubs_ = session_.hubs;
  std::optional<Cluster>& worker_ = session_.worker;
  Duration timeout_ = config_.election.timeout;  // as the agent's own toward the cluster being checked
  std::vector<election::Observation> observations_{hubs_.size()};
  Json::array_t records_ = Json::array_t(hubs_.size());  // null where a hub has none that could be followed
  election::Memory memory_;
  std::string cluster_;
  std::vector<Step> steps_;
};

}  // namespace

Task<std::vector<Step>> check(Session& session, bool offline) { co_return co_await Checkup(session, offline).run(); }

}  // namespace hubtether::admin
