#include "hubtether/apply/recreation.h"

#include <gmock/gmock.h>

namespace hubtether::apply {
namespace {

using testing::HasSubstr;
using Owners = std::optional<std::set<std::string>>;

const rules::Key stateful_set{.group = "apps", .kind = "StatefulSet", .ns = "shop"};

TEST(Recreation, OfAStatefulSetMustKeepEveryPod) {
  const auto why_not = [](const Json& spec) {
    return why_never_recreated(stateful_set, {{"spec", {{"replicas", 3}, {"selector", "a"}}}}, {{"spec", spec}});
  };
  EXPECT_EQ(why_not({{"replicas", 3}, {"selector", "a"}}), "");
  EXPECT_THAT(why_not({{"replicas", 3}, {"selector", "b"}}), HasSubstr("selector"));
  EXPECT_THAT(why_not({{"selector", "a"}}), HasSubstr("replicas to 3"));
}

TEST(Recreation, OrphansWhateverMayOwnAClaim) {
  const rules::Key job{.group = "batch", .kind = "Job", .ns = "shop"};
  const rules::Key database{.group = "example.test", .kind = "Database", .ns = "shop"};
  const Owners none{std::in_place}, itself{{"uid"}}, another{{"other"}}, unknown;
  const auto orphans = [&](const rules::Key& key) {
    return std::array{must_orphan(key, "uid", none), must_orphan(key, "uid", itself), must_orphan(key, "uid", another),
                      must_orphan(key, "uid", unknown)};
  };
  EXPECT_EQ(orphans(stateful_set), (std::array{true, true, true, true}));
  EXPECT_EQ(orphans(job), (std::array{false, true, false, false}));
  EXPECT_EQ(orphans(database), (std::array{false, true, true, true}));
  EXPECT_EQ(orphans({.group = "example.test", .kind = "Tenant"}), (std::array{true, true, true, true}));
}

}  // namespace
}  // namespace hubtether::apply
