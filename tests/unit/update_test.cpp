#include <gmock/gmock.h>

#include <random>

#include "hub_objects.h"
#include "hubtether/core/text.h"
#include "hubtether/daemon/update_rules.h"
#include "hubtether/fleet/ca_rotation.h"
#include "hubtether/fleet/enrollment.h"
#include "hubtether/fleet/updates.h"
#include "hubtether/state/kept_update.h"

namespace hubtether::update_tests {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "" : result.error().message;
}

class Updates : public testing::Test {
 protected:
  Update update(Serial serial, const std::string& token_for_b = "new-b") const {
    return make_update(file, worker, {{.ca = "ca-a", .token = "new-a"}, {.ca = "ca-b", .token = token_for_b}}, serial,
                       key, 0);
  }

  const fleet::FleetFile file = fleet::fleet_with_shared_bundles();
  const config::Config worker = file.config_for("w1").value();
  const crypto::SigningKey key = crypto::SigningKey::generate();
  const std::string secret_key = hub::secret_key_for("fleet/w1", key, 0);
  const config::Config installed = config::parse("/etc/config.yaml", R"(
cluster: {apiVersion: v1, kind: ConfigMap, namespace: fleet, name: w1}
hubs:
  - {name: gone, endpoint: 'https://gone.test', caFile: ca, tokenFile: gone}
  - {name: second, endpoint: 'https://b.test', caFile: ca, tokenFile: b}
listen: 127.0.0.1:1
paused: true
publish: [{kubeconfigFile: out}]
updates: {serial: 10, publicKey: )" + key.public_key().str() + "}")
                                       .value();
};

TEST_F(Updates, NoChangedBitGoesUnnoticed) {
  const Update sent = update(11);
  const auto sealed = hub::SignedUpdate::seal(sent, key, 0);
  EXPECT_EQ(sealed.open("fleet/w1", key.public_key(), secret_key).value(), sent);
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    hub::SignedUpdate changed = sealed;
    std::string& part = round % 2 == 0 ? changed.text : changed.signature;
    char& byte = part[random() % part.size()];
    byte = static_cast<char>(byte ^ (1U << (random() % 8)));
    EXPECT_THAT(error_of(changed.open("fleet/w1", key.public_key(), secret_key)), HasSubstr("altered"));
  }
  EXPECT_THAT(error_of(sealed.open("fleet/w1", key.public_key(), hub::secret_key_for("fleet/w1", key, 1))),
              HasSubstr("does not decrypt"));
}

TEST_F(Updates, TheNewestGenuineOneIsOffered) {
  const auto sealed = [&](Serial serial) { return hub::SignedUpdate::seal(update(serial), key, 0); };
  const auto forged = hub::SignedUpdate::seal(update(99), crypto::SigningKey::generate(), 0);
  const auto best = [&](const std::vector<std::vector<hub::SignedUpdate>>& mailboxes) {
    const auto offer = daemon::best_offer(mailboxes, installed, secret_key);
    return offer ? std::to_string(offer->serial) + (offer->update ? "" : " refused") : "none";
  };
  EXPECT_EQ(best({{sealed(9)}, {sealed(10)}}), "none");
  EXPECT_EQ(best({{sealed(12)}, {sealed(11)}}), "12");
  EXPECT_EQ(best({{forged}, {sealed(11)}}), "11");
  EXPECT_EQ(best({{forged}, {sealed(10)}}), "99 refused");
}

TEST_F(Updates, ItReplacesTheFleetsPartAndOnlyIfItIsLater) {
  const config::Config config = with_update(installed, {update(11), "second"}).value();
  EXPECT_EQ(config.sync, worker.sync);
  EXPECT_EQ(config.hubs[0].access.login, (kube::Login{.ca = {.content = "ca-a"}, .token = {.content = "new-a"}}));
  EXPECT_EQ(std::tie(config.listen, config.publish_files), std::tie(installed.listen, installed.publish_files));
  EXPECT_TRUE(config.paused);
  EXPECT_EQ(config.updates->read_secret_key().value(), secret_key);

  EXPECT_EQ(with_update(installed, {update(10)}).value(), installed);
  Update for_another = update(11);
  for_another.worker = "fleet/w2";
  EXPECT_EQ(with_update(installed, {for_another}).value(), installed);
}

TEST_F(Updates, AHubThatWasDownKeepsItsTokenAndNoOtherHubGetsIt) {
  const auto token_after = [&](const config::Config& in_force, Update sent, std::size_t hub) {
    const KeptUpdate kept{daemon::with_missing_tokens(std::move(sent), in_force)};
    return with_update(installed, kept).value().hubs[hub].access.login.token;
  };
  EXPECT_EQ(token_after(installed, update(11, ""), 1).file, "/etc/b");
  EXPECT_EQ(token_after(with_update(installed, {update(11)}).value(), update(12, ""), 1).content, "new-b");
  Update moved = update(11);
  moved.config["hubs"][0]["name"] = "gone";
  moved.logins["https://a.test"].token.clear();
  EXPECT_TRUE(token_after(installed, moved, 0).empty());
}

TEST_F(Updates, OnePastTheLimitIsNotSent) {
  Update large = update(11);
  large.logins.begin()->second.ca = std::string(hub::max_update_size, 'x');
  EXPECT_THAT(error_of(fleet::update_secret(file, worker.record, large, {key}, 0)), HasSubstr("past the limit of 256"));
}

TEST(UpdateFormats, AStoredOneOpens) {
  const std::string stored = R"({"worker": "fleet/w1", "serial": 7, "config": {"hubs": []}, "publicKey": "p",
    "secretKey": "cw==", "logins": {"https://a.test": {"ca": "c", "token": "t"}}, "fleetDigest": "d", "receipt": "r",
    "hub": "a", "takenAt": "1970-01-01T00:00:09Z"})";
  const KeptUpdate expected{
      {"fleet/w1", 7, {{"hubs", Json::array()}}, {{"https://a.test", {"c", "t"}}}, "p", "s", "d", "r"}, "a", {9}};
  EXPECT_EQ(state::update_in({{"data", {{"_update", base64_encode(stored)}}}}), expected);
}

TEST(UpdateFormats, AKeyThatIsNoPublicKeyIsNotQuoted) {
  const std::string pem = crypto::SigningKey::generate().pem();
  EXPECT_THAT(error_of(crypto::PublicKey::parse(pem)), testing::StartsWith("expected a public Ed25519 key"));
  EXPECT_FALSE(crypto::SigningKey::parse(crypto::SigningKey::generate().public_key().str()));
}

TEST(UpdateSerials, TheyRiseWhateverTheClockSaysAndWhateverTheHubsForget) {
  EXPECT_EQ(fleet::next_serial(0, {5}).value(), 5000);
  EXPECT_EQ(fleet::next_serial(7000, {5}).value(), 7001);
  EXPECT_FALSE(fleet::next_serial(max_serial, {5}));
  EXPECT_EQ(serial_in(-1), 0);
  fleet::Member member{.latest = {{{.hubs = {{.generation = max_serial}}, .updates = {{.serial = max_serial - 1}}}}}};
  EXPECT_EQ(reported_serial(member, {5}) + reported_generation(member, {5}), 0);
  member.latest->report.updates->serial = 7000;
  EXPECT_EQ(reported_serial(member, {5}), 7000);
}

// A hub is written "a" if it has no claim, "a>b2" if its claim names b and is dated 2, and "a!" if it gives no answer.
struct Hubs {
  Hubs(std::initializer_list<std::string> words) {
    for (const std::string& word : words) {
      const auto endpoint = [](char name) { return "https://" + std::string(1, name) + ".test"; };
      settings.hubs.push_back({word.substr(0, 1), endpoint(word[0])});
      using Answer = election::Observation::Answer;
      auto& seen =
          observations.emplace_back(election::Observation{word.ends_with('!') ? Answer::unreachable : Answer::record});
      if (word.size() == 4) seen.record.annotation_claim = {endpoint(word[2]), word.substr(2, 1), WallTime{word[3]}};
    }
  }
  election::Settings settings;
  std::vector<election::Observation> observations;
};

std::string outcome(const Hubs& before, const Hubs& now, const Hubs& tried, const std::string& pin = "") {
  const election::Memory memory = decide(before.settings, before.observations, {}).memory;
  const auto hub =
      daemon::hub_after_update({now.settings, now.observations, memory, pin}, tried.settings, tried.observations);
  return hub ? tried.settings.hubs[*hub].name : hub.error().message;
}

TEST(UpdateTrials, AnUpdateNeitherStrandsAWorkerNorMovesIt) {
  const Hubs steady{"a>a2", "b>a2"}, unclaimed{"a", "b"};
  EXPECT_EQ(outcome(steady, steady, {"c", "a>a2"}), "a");
  EXPECT_EQ(outcome(steady, steady, {"a>a2", "b>a2", "c!"}), "a");
  EXPECT_EQ(outcome(steady, {"a>a2", "b!"}, {"a>a2", "b!"}), "a");
  EXPECT_EQ(outcome(steady, {"a!", "b>a2"}, steady), "a");
  EXPECT_THAT(outcome(steady, steady, {"a!", "b>a2"}), HasSubstr("cut this worker off from a"));
  EXPECT_THAT(outcome(steady, steady, {"a>a2", "b!"}), HasSubstr("cut this worker off from b"));
  EXPECT_THAT(outcome(steady, {"a!", "b>a2"}, {"a!", "b>a2"}), HasSubstr("would follow no hub"));
  EXPECT_THAT(outcome(steady, steady, {"b>b1", "c"}), HasSubstr("promote another hub first"));
  EXPECT_THAT(outcome(unclaimed, {"a!", "b"}, {"c", "b"}), HasSubstr("promote another hub first"));
  EXPECT_EQ(outcome(steady, {"a!", "b>c3"}, {"b>c3", "c>c3"}), "c");
  EXPECT_THAT(outcome(steady, steady, {"a>a2"}, "b"), HasSubstr("pinned"));
}

TEST_F(Updates, RightsAreWidenedFirstAndNarrowedAfterwards) {
  const auto manifests = [&](const std::vector<std::string>& places, Serial generation) {
    std::vector<rbac::Grant> grants;
    grants.reserve(places.size());
    for (const std::string& place : places)
      grants.push_back({place.substr(0, 1), "", place.substr(2), "", "", {"get"}});
    return fleet::enrolled_manifests(worker, rules::Side::hub, grants, "label", {generation});
  };
  const auto present = [&](const std::vector<std::string>& places, Serial generation) {
    std::vector<Json> objects = manifests(places, generation);
    std::erase_if(objects, [](const Json& each) { return at(each, "kind") == "Namespace"; });
    return objects;
  };
  const auto told = [](const std::vector<Json>& objects) {
    std::vector<std::string> lines;
    for (const Json& each : objects) {
      lines.push_back(text_at(each, "kind") + " " + namespace_of(each));
      for (const Json& rule : elements(at(each, "rules"))) lines.back() += " " + text(at(rule, "resources")[0]);
    }
    return lines;
  };
  const auto same = fleet::plan_rights(present({"x/one"}, 0), manifests({"x/one"}, 0), 0);
  EXPECT_EQ(same.widen.size() + same.narrow.size() + same.remove.size(), 0);

  const auto change = fleet::plan_rights(present({"x/old", "y/old"}, 0), manifests({"x/new", "z/new"}, 0), 0);
  EXPECT_THAT(told(change.widen), ElementsAre("Namespace ", "Role x new old", "Role z new", "RoleBinding z"));
  EXPECT_THAT(told(change.narrow), ElementsAre("Role x new"));
  EXPECT_THAT(told(change.remove), ElementsAre("Role y old", "RoleBinding y"));

  EXPECT_EQ(fleet::plan_rights(present({"x/one"}, 0), manifests({"x/one"}, 5), 5).remove, present({"x/one"}, 0));
  EXPECT_THAT(fleet::plan_rights(present({"x/one"}, 6), manifests({"x/one"}, 5), 5).remove, IsEmpty());
}

TEST_F(Updates, ACaIsSafeToSwitchToOnlyOnceEveryWorkerHasReportedIt) {
  using Step = fleet::CaRotation::Step;
  fleet::Roster roster(file);
  const auto report = [&](const std::string& name, const std::vector<std::string>& authorities) {
    const hub::WorkerReport sent{.phase = "Following", .hubs = {{.settings = {"a"}, .authorities = authorities}}};
    Json lease = hub::report_lease(name, sent, {});
    lease["metadata"]["namespace"] = "fleet";
    roster.take_lease(lease, {});
  };
  const net::CertificateInfo old{.id = "old", .issued = {1}}, successor{.id = "new", .issued = {2}};
  const auto step = [&](std::optional<bool> has_switched) {
    auto rotation = rotation_of(worker.hubs[0], {successor, old}, roster).value();
    rotation.has_switched = has_switched;
    EXPECT_EQ(rotation.newest.id, "new");
    return rotation.step();
  };
  report("w1", {"old", "new"});
  report("w2", {});  // as an earlier release does
  EXPECT_FALSE(rotation_of(worker.hubs[0], {old}, roster));
  EXPECT_EQ(step(false), Step::add);
  report("w2", {"old"});
  EXPECT_EQ(step(true), Step::add);
  report("w2", {"old", "new"});
  EXPECT_THAT((std::vector{step(std::nullopt), step(false), step(true)}),
              ElementsAre(Step::wait, Step::switch_server, Step::drop));
}

}  // namespace
}  // namespace hubtether::update_tests
