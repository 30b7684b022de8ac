// One bundle for many workers: selectors, revisions and values.
#include <gmock/gmock.h>

#include <random>

#include "fake_inputs.h"
#include "hubtether/rules/bundle.h"

namespace hubtether::rules {
namespace {

using testing::HasSubstr, testing::IsEmpty, testing::StartsWith;

class SharedBundles : public testing::Test {
 protected:
  SharedBundles() {
    world.the_record = {{"metadata", {{"name", "w1"}, {"labels", {{"ring", "canary"}, {"x.io/zone", "north"}}}}}};
    set("site", "oslo");
  }

  void set(const std::string& name, const std::string& value) {
    world.the_record["metadata"]["annotations"]["values.hubtether.io/" + name] = value;
  }

  static Json config_map(const std::string& name, const Json& value) {
    return {{"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"metadata", {{"name", name}}}, {"data", {{"v", value}}}};
  }

  void store(const std::string& name, const Json& manifest, const Labels& annotations = {}) {
    Json bundle = {{"apiVersion", "v1"}, {"kind", "ConfigMap"}};
    bundle["metadata"] = {{"name", name}, {"namespace", "hub"}, {"uid", name}, {"labels", {{marks::bundle_label, ""}}}};
    if (!manifest.is_null()) bundle["data"]["all.yaml"] = manifest.is_string() ? text(manifest) : dump(manifest);
    for (const auto& [key, value] : annotations) bundle["metadata"]["annotations"]["hubtether.io/" + key] = value;
    world.put(Side::hub, bundle);
  }

  void store_revision(const std::string& revision, const std::string& workers = "") {
    store("shop." + revision, config_map("image", revision),
          {{"app", "shop"}, {"revision", revision}, {"workers", workers}});
  }

  Rendering render() { return world.render(bundle("apps", options)); }
  SourceResult shop() { return render().sources["ConfigMap/shop"]; }
  Json image() { return body_of(render(), "ConfigMap", "image")["data"]["v"]; }

  // Or else the mistake.
  Json filled(const std::string& written) {
    store("shop", config_map("image", written));
    return shop().error.empty() ? image() : Json{{"mistake", shop().error}};
  }

  FakeInputs world;
  BundleOptions options{.ns = "hub"};
};

TEST_F(SharedBundles, TheHighestRevisionThatSelectsTheWorkerStands) {
  store("shop", config_map("image", "plain"));
  EXPECT_EQ(image(), "plain");
  store_revision("9");
  store_revision("11", "ring=main");
  EXPECT_EQ(image(), "9");
  store_revision("10", "ring=canary,hubtether.io/worker in (w1,w2)");
  EXPECT_EQ(image(), "10");
  EXPECT_EQ(shop().release.revision, 10U);
  EXPECT_EQ(render().sources.size(), 1U);

  world.the_record["metadata"]["labels"]["hubtether.io/worker"] = "w3";  // its name counts, whatever the record says
  store_revision("12", "hubtether.io/worker=w3");
  EXPECT_EQ(image(), "10");
}

TEST_F(SharedBundles, AMistakeCountsOnlyInABundleThatMayStand) {
  store_revision("2");
  store("old", "kind: [", {{"app", "shop"}, {"revision", "1"}, {"workers", "no selector"}});
  store("other", "kind: [", {{"app", "shop"}, {"revision", "three"}, {"workers", "ring=main"}});
  EXPECT_EQ(shop().error, "");
  for (const auto& [key, value] : std::initializer_list<Labels::value_type>{
           {"workers", "ring canary"}, {"revision", "v3"}, {"revision", "-3"}, {"revision", ""}, {"deleted", "true"}}) {
    Labels annotations{{"app", "shop"}, {"revision", "3"}};
    annotations[key] = value;
    store("next", config_map("image", "3"), annotations);
    EXPECT_THAT(shop().error, StartsWith("next: hubtether.io/" + key));
    EXPECT_EQ(shop().state, SourceResult::State::failed);
    EXPECT_THAT(shop().objects, IsEmpty());
  }
}

TEST_F(SharedBundles, BundlesOfOneRevisionStandTogether) {
  store_revision("2");
  store("shop.2b", config_map("more", "1"), {{"app", "shop"}, {"revision", "2"}});
  EXPECT_EQ(shop().objects.size(), 2U);
  EXPECT_FALSE(shop().is_one_object);
  store("shop.2b", config_map("image", "other"), {{"app", "shop"}, {"revision", "2"}});
  EXPECT_EQ(image(), "2");
  EXPECT_THAT(shop().error, HasSubstr("differ on ConfigMap default/image"));
  store("shop.2b", "kind: [", {{"app", "shop"}, {"revision", "2"}});
  EXPECT_THAT(shop().objects, IsEmpty());
  EXPECT_EQ(shop().named.size(), 1U);
}

TEST_F(SharedBundles, OnlyARevisionThatSaysSoMayBeEmpty) {
  store("shop", nullptr, {{"revision", "3"}});
  EXPECT_THAT(shop().error, HasSubstr("no manifest"));
  store("shop", nullptr, {{"deleted", "true"}});
  EXPECT_THAT(shop().error, HasSubstr("hubtether.io/deleted"));
  store("shop", nullptr, {{"revision", "3"}, {"deleted", "cascading"}});
  EXPECT_EQ(shop().release, (Release{3, Release::Removal::cascading}));
}

TEST_F(SharedBundles, PlaceholdersAreFilledInAndAllElseIsLeftAlone) {
  set("count", "3");
  set("on", "true\n");
  set("blank", "");
  for (const auto& [written, expected] : std::initializer_list<std::pair<std::string, Json>>{
           {"${hubtether.worker} at ${hubtether.values.site}!", "w1 at oslo!"},
           {"${hubtether.labels.ring}${hubtether.labels.x.io/zone}", "canarynorth"},
           {"${hubtether.labels.hubtether.io/worker}", "w1"},
           {"${hubtether.values.site:-x} ${hubtether.values.none:-a:-b {c} ${hubtether.labels.none:-}",
            "oslo a:-b {c "},
           {"${hubtether.values.blank:-x}", ""},
           {"${hubtether.values.count}", "3"},
           {"${{hubtether.values.count}}", 3},
           {"${{hubtether.values.none:--0.5}}", -0.5},
           {"${{hubtether.values.on:-false}}", true},
           {"$${hubtether.values.none} $$${hubtether.worker}", "${hubtether.values.none} $${hubtether.worker}"},
           {"$${{hubtether.values.count}}", "${{hubtether.values.count}}"},
           {"${X:-${hubtether.worker}}", "${X:-w1}"}}) {
    EXPECT_EQ(filled(written), expected) << written;
  }
  for (const char* other :
       {"${HOME} $${HOME} $$ ${{ github.ref }}", "${hubtether}", "${hubtether.other}", "${hubtether.worker",
        "${hubtether.values.}", "a${{hubtether.values.count}}", "${{hubtether.values.count}}b"}) {
    EXPECT_EQ(filled(other), other);
  }
}

TEST_F(SharedBundles, AValueThatIsMissingOrNoNumberIsAMistakeThatQuotesNothing) {
  EXPECT_EQ(filled("hunter2 ${hubtether.values.zone}")["mistake"], "all.yaml:1: the value zone is not set");
  EXPECT_EQ(filled("${hubtether.labels.zone}")["mistake"], "all.yaml:1: the label zone is not set");
  for (const char* value : {"", "null", "yes", "007", "1 2", "[1]", "{}", "\"1\"", "1e999", "1, \"a\": 2"}) {
    set("count", value);
    EXPECT_EQ(filled("${{hubtether.values.count}}")["mistake"],
              "all.yaml:1: ${{hubtether.values.count}} must be a number, true or false")
        << value;
  }
  set("large", std::string(200'000, 'x'));
  std::string many;
  for (int i = 0; i < 100; ++i) many += "${hubtether.values.large}";
  EXPECT_THAT(text(filled(many)["mistake"]), HasSubstr("larger than its limit"));
}

TEST_F(SharedBundles, AnyValueStaysTheTextThatItIs) {
  const std::vector<std::string> pieces{"\"",
                                        "'",
                                        "\n",
                                        "---\n",
                                        "kind: Secret",
                                        ": ",
                                        "}",
                                        "{",
                                        "$",
                                        "\\",
                                        ",",
                                        "#",
                                        "${hubtether.worker}",
                                        "${{hubtether.values.site}}",
                                        "*a",
                                        "é"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat
  for (int round = 0; round < 200; ++round) {
    std::string value;
    for (auto count = random() % 6; count > 0; --count) value += pieces[random() % pieces.size()];
    set("site", value);
    store("shop", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: image\ndata:\n  v: ${hubtether.values.site}\n");
    ASSERT_EQ(shop().objects.size(), 1U) << value;
    EXPECT_EQ(body_of(render(), "ConfigMap", "image")["data"], (Json{{"v", value}}));
  }
}

TEST_F(SharedBundles, AValueCannotLeadOutsideTheRulesNamespaces) {
  options.namespaces = {"oslo"};
  Json manifest = config_map("image", "1");
  manifest["metadata"]["namespace"] = "${hubtether.values.site}";
  store("shop", manifest);
  EXPECT_EQ(shop().objects.at(0).key.ns, "oslo");
  set("site", "kube-system");
  EXPECT_THAT(shop().error, HasSubstr("is outside"));
}

TEST_F(SharedBundles, AnOutlineFindsForEachWorkerWhatItsAgentWould) {
  options.namespaces = {"default", "oslo"};
  const auto no_labels = [](const std::string&) { return std::nullopt; };
  for (const char* pointer :
       {"/metadata/name", "/metadata/namespace", "/kind", "/data/v", "/metadata/annotations/hubtether.io~1keep"}) {
    for (const char* written :
         {"${hubtether.values.site}", "x${hubtether.values.site}", "${{hubtether.values.site}}"}) {
      Json manifest = config_map("image", "1");
      manifest[Json::json_pointer(pointer)] = written;
      store("shop", dump(config_map("first", "1")) + dump(manifest));
      const auto outline = Outline::of(world.get(Side::hub, "ConfigMap", "shop"));
      for (const char* value : {"oslo", "", "a/b", "..", "3", "true", "Namespace"}) {
        set("site", value);
        const Result<> checked = outline->check(options, {"w1", no_labels, [&](const std::string&) { return value; }});
        EXPECT_EQ(checked ? "" : checked.error().message, shop().error) << pointer << written << value;
      }
    }
  }
}

TEST_F(SharedBundles, AnOutlineCountsAWorkersValuesTowardsTheSizesOfTheBundleAndOfAManifest) {
  const std::string placeholder = "${hubtether.values.site}";
  const auto no_labels = [](const std::string&) { return std::nullopt; };
  for (const auto& [manifests, limit] : {std::pair(4U, 8U << 20U), std::pair(1U, 3U << 20U)}) {
    std::string files;
    for (std::size_t i = 0; i < manifests; ++i)
      files += dump(config_map("part-" + std::to_string(i), std::string(limit / manifests - 1000, 'x') + placeholder));
    store("shop", files);
    const auto outline = Outline::of(world.get(Side::hub, "ConfigMap", "shop"));
    const std::size_t room = (limit - files.size()) / manifests + placeholder.size();
    for (const std::size_t size : {room, room + 1}) {
      const std::string value(size, 'v');
      set("site", value);
      const Result<> checked =
          outline->check(options, {"w1", no_labels, [&](const std::string&) { return std::string(value); }});
      EXPECT_EQ(shop().error.empty(), size == room);
      EXPECT_EQ(static_cast<bool>(checked), size == room);
    }
  }
}

TEST_F(SharedBundles, AnOutlineRefusesASecretThatAConfigMapWouldStore) {
  const Json secret = {{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", {{"name", "db"}}}};
  Json hook = secret, by_value = secret;
  hook["metadata"]["annotations"]["helm.sh/hook"] = "test";
  by_value["kind"] = "${hubtether.values.kind:-Secret}";
  const auto unset = [](const std::string&) { return std::nullopt; };
  for (const Json& manifest : {secret, hook, by_value, Json{{"kind", "List"}, {"items", {secret}}}}) {
    store("shop", manifest);
    const auto outline = Outline::of(world.get(Side::hub, "ConfigMap", "shop"));
    EXPECT_THAT(outline->check({}, {"w1", unset, unset}).error().message, HasSubstr("Secret db would be stored"));
    EXPECT_TRUE(outline->check({.kind = "Secret"}, {"w1", unset, unset}));
  }
}

}  // namespace
}  // namespace hubtether::rules
