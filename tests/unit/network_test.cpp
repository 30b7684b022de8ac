#include <gmock/gmock.h>

#include <atomic>
#include <future>

#include "hubtether/kube/client.h"
#include "hubtether/kube/framing.h"
#include "hubtether/kube/lease_clock.h"
#include "hubtether/net/proxy.h"
#include "hubtether/net/resolver.h"

namespace hubtether {
namespace {

TEST(NoProxy, MatchesNamesAddressesAndNetworks) {
  const auto bypasses = [](const char* list, const char* server) {
    return net::bypasses_proxy(list, *parse_host_port(server, 6443));
  };
  EXPECT_TRUE(bypasses("*", "a.test"));
  EXPECT_TRUE(bypasses("x, A.test", "a.test"));
  EXPECT_TRUE(bypasses("a.test", "api.a.test"));
  EXPECT_TRUE(bypasses("*.a.test:6443", "api.a.test"));
  EXPECT_TRUE(bypasses("10.0.0.0/9", "10.127.0.1"));
  EXPECT_TRUE(bypasses("fd00::/8", "[fd12::1]"));
  EXPECT_TRUE(bypasses("10.1.2.3/8", "10.0.0.1"));
  EXPECT_TRUE(bypasses("0.0.0.0/0", "10.0.0.1"));
  EXPECT_TRUE(bypasses("10.0.0.1/32", "10.0.0.1"));
  EXPECT_TRUE(bypasses("0::1", "[::1]"));
  EXPECT_FALSE(bypasses("", "a.test"));
  EXPECT_FALSE(bypasses("a.test", "mega.test"));
  EXPECT_FALSE(bypasses(".a.test", "a.test"));
  EXPECT_FALSE(bypasses("a.test:443", "a.test"));
  EXPECT_FALSE(bypasses("10.0.0.0/9", "10.128.0.1"));
  EXPECT_FALSE(bypasses("0.0.1,10.0.0.0/33,::/0", "10.0.0.1"));
  EXPECT_FALSE(bypasses("10.0.0.0/,10.0.0.0/x,/8,10.0.0.0/-1", "10.0.0.1"));
  EXPECT_FALSE(bypasses("fd00::/129,fd00::/16,0.0.0.0/0", "[fd12::1]"));
}

Task<int> resolve_beside_a_hanging_lookup() {
  std::promise<void> release;
  const auto calls = std::make_shared<std::atomic<int>>(0);
  net::Resolver hanging([calls, released = release.get_future().share()](const std::string&) {
    ++*calls;
    released.wait();
    return std::vector<std::string>{"127.0.0.1"};
  });
  net::Resolver working([](const std::string&) { return std::vector<std::string>{"127.0.0.2"}; });

  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto timed_out = co_await hanging.resolve("a.test", 5ms, {});
    EXPECT_THAT(timed_out.error().message, testing::HasSubstr("cannot resolve a.test"));
  }
  const auto other = co_await working.resolve("b.test", 30s, {});
  EXPECT_THAT(other.value(), testing::ElementsAre("127.0.0.2"));
  release.set_value();
  const auto late = co_await hanging.resolve("a.test", 30s, {});
  EXPECT_TRUE(late);
  co_return calls->load();
}

TEST(NameLookups, OneThatHangsDelaysNoOtherHubAndKeepsOneThread) {
  EXPECT_EQ(runtime::run(resolve_beside_a_hanging_lookup()), 1);
}

TEST(NameLookups, AskTheSystem) {
  EXPECT_THAT(net::system_lookup("localhost").value(), testing::Contains("127.0.0.1"));
}

struct Collected {
  std::vector<Json> objects;
  kube::ObjectSink sink() {
    return [this](Json object) {
      objects.push_back(std::move(object));
      return Result<>();
    };
  }
};

TEST(Framing, AListIsTheSameHoweverItIsCut) {
  const std::string body =
      R"({"note":"items","items":[{"a":"}\"]","items":[{}]}, {"b":"\\"}],"kind":"XList","metadata":{"resourceVersion":"7"}})";
  for (std::size_t size = 1; size <= body.size(); ++size) {
    Collected got;
    kube::ListSplitter splitter(1000, got.sink());
    for (std::size_t at = 0; at < body.size(); at += size) ASSERT_TRUE(splitter.feed(body.substr(at, size)));
    ASSERT_TRUE(splitter.finish());
    ASSERT_EQ(Json(got.objects), Json::parse(body)["items"]);
  }
}

TEST(Framing, OnlyAWholeListCountsAsOne) {
  for (const char* body :
       {"", "<html>ok</html>", "{}", R"({"kind":"Status","items":[],"metadata":{"resourceVersion":"1"}})",
        R"({"kind":"XList","metadata":{"resourceVersion":"1"}})",
        R"({"kind":"XList","metadata":{"resourceVersion":"1"},"items":[1]})",
        R"({"kind":"XList","metadata":{"resourceVersion":"1"},"items":[{})"}) {
    Collected got;
    kube::ListSplitter splitter(1000, got.sink());
    EXPECT_FALSE(splitter.feed(body) && splitter.finish()) << body;
  }
}

TEST(Framing, AWatchLineIsDeliveredWhenItEndsAndRefusedPastTheLimit) {
  Collected got;
  kube::LineSplitter lines(20, got.sink());
  ASSERT_TRUE(lines.feed("{\"a\":1}\n\n{\"b\""));
  EXPECT_EQ(got.objects.size(), 1);
  ASSERT_TRUE(lines.feed(":2}\n"));
  EXPECT_EQ(got.objects.size(), 2);
  EXPECT_FALSE(lines.feed(std::string(21, ' ')));
}

TEST(ApiErrors, OnlyTheApiServerCanSayThatAnObjectIsGone) {
  EXPECT_EQ(kube::error_from(404, R"({"kind":"Status","details":{"name":"x"}})"_json).fault, Fault::not_found);
  EXPECT_EQ(kube::error_from(404, R"({"kind":"Status","details":{}})"_json).fault, Fault::not_served);
  EXPECT_EQ(kube::error_from(404, Json()).fault, Fault::not_served);
}

TEST(ApiErrors, AboutASecretNameTheFieldAndNotItsValue) {
  const Json status =
      R"({"kind":"Status","message":"bad: hunter2","details":{"causes":[{"field":"data[k]","message":"hunter2"}]}})"_json;
  EXPECT_THAT(kube::error_from(422, status, true).message,
              testing::AllOf(testing::HasSubstr("data[k]"), testing::Not(testing::HasSubstr("hunter2"))));
}

TEST(LeaseClock, TheHolderStopsBeforeAnotherMayStart) {
  const MonoTime sent = MonoTime{} + 1h;
  kube::LeaseClock holder("one"), other("two");
  holder.renewed(sent);
  other.observe("one", "t1", sent);
  EXPECT_TRUE(holder.holds(sent + 11s));
  EXPECT_FALSE(holder.holds(other.free_at() - 2s));
  EXPECT_FALSE(other.another_is_renewing(sent)) << "a Lease seen once may be a dead process's";
  other.observe("one", "t2", sent + 4s);
  EXPECT_TRUE(other.another_is_renewing(sent + 5s));
  other.observe("", "t3", sent + 6s);
  EXPECT_LE(other.free_at(), sent + 6s);
  holder.observe("two", "t4", sent + 7s);
  EXPECT_FALSE(holder.holds(sent + 7s));
}

}  // namespace
}  // namespace hubtether
