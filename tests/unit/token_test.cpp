#include <gtest/gtest.h>

#include "hubtether/core/text.h"
#include "hubtether/state/tokens.h"

namespace hubtether::kube {
namespace {

std::string jwt(const std::string& account, std::int64_t issued, std::int64_t expires, const char* bound_to = "") {
  Json payload = {{"sub", "system:serviceaccount:ns:" + account}, {"iat", issued}, {"exp", expires}};
  for (const std::string_view kind : split(bound_to, ' '))
    payload["kubernetes.io"][std::string(kind)] = {{"name", kind}, {"uid", "u"}};
  return "header." + base64_encode(dump(payload)) + ".signature";
}

TEST(Renewals, AreDueAtHalfTheLifetimeByTheWorkersOwnClock) {
  const Renewal renewal{.token = jwt("w", 1000, 4600), .at = WallTime{90'000}};
  EXPECT_FALSE(renewal.is_due({}, renewal.at + 1799s));
  EXPECT_TRUE(renewal.is_due({}, renewal.at + 1800s));
  EXPECT_FALSE(renewal.is_due({}, WallTime{89'990}));  // another machine's clock is a little ahead
  EXPECT_TRUE(renewal.is_due({}, WallTime{1}));
}

TEST(Renewals, StandInOnlyForTheirOwnAccountOnTheirOwnCluster) {
  const std::string given = jwt("w", 100, 200), later = jwt("w", 50, 900);
  const Renewal renewal{jwt("w", 150, 2000), "https://a.test", Digest::of(given)};
  const auto use = [&](const std::string& in_file, const char* endpoint, std::int64_t now) {
    return use_of(renewal, in_file, endpoint, WallTime{now});
  };
  EXPECT_EQ(use(given, "https://moved.test", 160), RenewalUse::first);
  EXPECT_EQ(use(later, "https://a.test", 160), RenewalUse::as_fallback);
  EXPECT_EQ(use(later, "https://a.test", 900), RenewalUse::first);
  EXPECT_EQ(use(later, "https://b.test", 900), RenewalUse::never);
  EXPECT_EQ(use(jwt("other", 100, 200), "https://a.test", 900), RenewalUse::never);
  EXPECT_EQ(use("opaque", "https://a.test", 160), RenewalUse::never);
}

TEST(Renewals, KeepTheBindingAndLeaveAPodsTokenAlone) {
  EXPECT_EQ(token_request(1h, claims_of(jwt("w", 1, 9, "node")).bound_to)["spec"],
            R"({"expirationSeconds": 3600,
                "boundObjectRef": {"apiVersion": "v1", "kind": "Node", "name": "node", "uid": "u"}})"_json);
  const std::string of_pod = jwt("w", 100, 200, "pod node");
  const Renewal unbound{jwt("w", 150, 2000), "https://a.test", Digest::of(of_pod)};
  EXPECT_EQ(use_of(unbound, of_pod, "https://a.test", WallTime{160}), RenewalUse::never);
  EXPECT_EQ(use_of(unbound, of_pod, "https://a.test", WallTime{200}), RenewalUse::first);
  EXPECT_TRUE(unbound.is_due(claims_of(jwt("w", 100, 200, "secret")), unbound.at));
}

TEST(Renewals, AreFoundByEndpointAndThenByName) {
  const state::HubTokens tokens{{"a", {"1", "https://a.test", {}, WallTime{1}}},
                                {"b", {"2", "https://b.test", {}, WallTime{9}}},
                                {"east", {"3", "https://a.test", {}, WallTime{2}}}};
  EXPECT_EQ(state::token_for(tokens, "b", "https://a.test").value().token, "3");
  EXPECT_EQ(state::token_for(tokens, "b", "https://moved.test").value().token, "2");
  EXPECT_EQ(state::token_for(tokens, "c", "https://c.test"), std::nullopt);
}

}  // namespace
}  // namespace hubtether::kube
