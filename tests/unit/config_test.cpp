#include "hubtether/config/config.h"

#include <gmock/gmock.h>

#include "hubtether/config/keys.h"
#include "hubtether/core/field_path.h"
#include "hubtether/core/file.h"
#include "hubtether/core/text.h"

namespace hubtether::config {
namespace {

const std::string record_section = "cluster: {namespace: demo, name: w}\n";
const std::string hub_section = "hubs:\n  - {name: a, endpoint: 'https://a.test', caFile: ca, tokenFile: /t}\n";

Result<Config> parsed(const std::string& text) { return parse("/etc/h/config.yaml", text); }

TEST(ConfigFile, HasTheDocumentedDefaults) {
  const Config config =
      parsed(record_section + hub_section + "sync: [{name: c, mirror: {apiVersion: v1, kind: ConfigMap}}]").value();
  EXPECT_EQ(config.record.api_version, "controller.kubeslice.io/v1alpha1");
  EXPECT_EQ(config.worker.ns, "hubtether");
  EXPECT_EQ(config.election, (Election{5s, 3s, false}));
  EXPECT_EQ(config.prune, (Prune{10min, 50}));
  EXPECT_EQ(config.listen.str(), "127.0.0.1:9440");
  EXPECT_EQ(config.sync.at(0).mirror, (rules::MirrorOptions{"v1", "ConfigMap", "", "demo", "demo", false, false}));
}

TEST(ConfigFile, PutsTheWorkersNameInNamespacesAndSelectors) {
  const std::string rest = hub_section + R"(worker: {namespace: "agent-${worker}"}
sync:
  - {name: m, mirror: {apiVersion: v1, kind: Secret, labelSelector: "for=${worker}", toNamespace: "${worker}-${worker}"}}
  - {name: b, bundle: {namespaces: ["apps-${worker}"]}}
publish: [{secret: {namespace: "${worker}", name: hub}}]
)";
  const Config config = parsed("cluster: {namespace: 'ns-${worker}', name: w}\n" + rest).value();
  EXPECT_EQ(config.worker.ns, "agent-w");
  EXPECT_EQ(config.sync.at(0).mirror, (rules::MirrorOptions{"v1", "Secret", "for=w", "ns-w", "w-w"}));
  EXPECT_THAT(config.sync.at(1).bundle.namespaces, testing::ElementsAre("apps-w"));
  EXPECT_EQ(config.publish_secrets.at(0).ns, "w");
  EXPECT_THAT(parsed("cluster: {namespace: demo, labelSelector: a=b}\n" + rest).error().message,
              testing::HasSubstr("worker.namespace: ${worker} stands for cluster.name"));
}

TEST(ConfigFile, ReportsAndRenewsOnlyWhenAsked) {
  const Config config = parsed(record_section + hub_section).value();
  EXPECT_FALSE(config.report || config.worker.renew || config.renews_a_hub_token());
  EXPECT_THAT(parsed("cluster: {namespace: demo, labelSelector: a=b}\nreport: true\n" + hub_section).error().message,
              testing::HasSubstr("report: needs cluster.namespace and cluster.name"));
}

TEST(ConfigFile, TakesBundlesAndAPolicyOnAnyRule) {
  const auto rules_in = [](const std::string& sync) { return parsed(record_section + hub_section + "sync: " + sync); };
  const Config config = rules_in(
                            "[{name: a, bundle: {}}, {name: b, recreate: true, bundle: {ignore: [/spec/a]}}, {name: c, "
                            "syncSets: {recreate: true}}]")
                            .value();
  EXPECT_EQ(config.sync.at(0).bundle, (rules::BundleOptions{"ConfigMap", "demo", "", "default"}));
  EXPECT_EQ(config.build_rules().at(1).policy, (rules::Policy{true, {"/spec/a"}}));
  EXPECT_TRUE(config.build_rules().at(2).policy.recreate);

  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"{kind: Pod}", "bundle.kind"},
      {"{namespaces: []}", "namespaces: is empty"},
      {"{namespaces: }", "namespaces: is empty"},
      {"{namespaces: [shop], toNamespace: other}", "toNamespace: is not one of namespaces"},
      {"{ignore: [spec.replicas]}", "is not a JSON pointer"},
      {"{ignore: [/metadata/name]}", "cannot be ignored"}};
  for (const auto& [options, message] : mistakes) {
    EXPECT_THAT(rules_in("[{name: a, bundle: " + options + "}]").error().message, testing::HasSubstr(message));
  }
}

TEST(ConfigFile, TakesRelativePathsFromItsOwnFolder) {
  const kube::Login login = parsed(record_section + hub_section).value().hubs.at(0).access.login;
  EXPECT_EQ(login.ca.file, "/etc/h/ca");
  EXPECT_EQ(login.token.file, "/t");
}

using KeysBySection = std::map<std::string, std::set<std::string>>;

void add_keys(const Json& schema, const Json& node, const std::string& section, KeysBySection& keys) {
  if (node.contains("$ref"))
    return add_keys(schema, field_at(schema, parse_pointer(text_at(node, "$ref").substr(1)).value_or(FieldPath())),
                    section, keys);
  if (node.contains("items")) add_keys(schema, node["items"], section + "[]", keys);
  for (const auto& [key, inner] : members(at(node, "properties"))) {
    EXPECT_EQ(at(node, "additionalProperties"), false) << section;
    keys[section].insert(key);
    add_keys(schema, inner, section.empty() ? key : join({section, key}, "."), keys);
  }
}

TEST(ConfigFile, HasTheKeysOfTheChartsSchema) {
  const Json schema = read_file(HUBTETHER_TEST_DATA "/../../packaging/chart/values.schema.json")
                          .and_then([](const std::string& text) { return parse_json(text); })
                          .value();
  KeysBySection in_schema, in_parser{{"hubs[]", {"secretName"}}};  // which the chart takes out
  add_keys(schema, at(schema, "properties", "config"), "", in_schema);
  for (const auto& [section, keys] : known_keys) in_parser[section].insert(keys.begin(), keys.end());
  EXPECT_EQ(in_schema, in_parser);
}

TEST(ConfigFile, TakesAtMost32Hubs) {
  std::string text = record_section + "hubs:\n";
  const auto add_hub = [&](const std::string& name) {
    text += "  - {name: " + name + ", endpoint: 'https://" + name + ".test', caFile: c, tokenFile: t}\n";
  };
  for (int i = 0; i < 32; ++i) add_hub("h" + std::to_string(i));
  EXPECT_EQ(parsed(text).value().hubs.size(), 32);
  add_hub("extra");
  EXPECT_THAT(parsed(text).error().message, testing::HasSubstr(":35: hubs[32]: there may be at most 32 hubs"));
}

TEST(ConfigFile, NamesTheLineTheKeyAndTheCause) {
  const std::string base = record_section + hub_section;
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"", ":1: the file is empty"},
      {record_section, ":1: hubs: is required"},
      {record_section + "hubs:\n  - name: a\n    endpiont: x",
       ":4: hubs[0].endpiont: unknown key; did you mean \"endpoint\"?"},
      {record_section + "hubs:\n  - {name: a, endpoint: 'http://a'}", ":3: hubs[0].endpoint: must start with https://"},
      {record_section + "hubs:\n  - {name: a, endpoint: 'https://a', tokenFile: t}", ":3: hubs[0].caFile: is required"},
      {record_section + "hubs:\n  - {name: a, kubeconfig: k, caFile: c}",
       "hubs[0].caFile: cannot be given with kubeconfig"},
      {record_section + "hubs:\n  - {name: a, kubeconfig: k}", "hubs[0].kubeconfig: cannot read /etc/h/k"},
      {base + "  - {name: b, endpoint: 'https://A.test:443/', caFile: c, tokenFile: t}",
       ":4: hubs[1].endpoint: is also a's"},
      {"cluster: {namespace: d, name: w, labelSelector: a=b}\n" + hub_section, "give either name or labelSelector"},
      {"cluster: {kind: Widget, name: w}\n" + hub_section, "cluster.apiVersion: is required"},
      {"cluster: {namespace: d, name: ../x}\n" + hub_section, "cluster.name: \"../x\" is not"},
      {base + "election: {timeout: 3}", ":4: election.timeout: \"3\" is not a duration"},
      {base + "election: {pollInterval: 0s}", "election.pollInterval: must be at least"},
      {base + "prune: {maxPercent: 101}", "prune.maxPercent: expected a whole number from 0 to 100"},
      {base + "log: {level: loud}", "log.level: \"loud\" is not one of"},
      {base + "listen: 9440", ":4: listen: "},
      {base + "sync: {name: a}", "sync: expected a list"},
      {base + "sync: [{name: a}]", "sync[0]: needs exactly one of"},
      {base + "sync: [{name: a, syncSets: {}}, {name: a, kubeslice: {}}]", "two rules are called a"},
      {base + "sync: [{name: a, mirror: {apiVersion: v1, kind: Secret, labelSelector: 'a: b'}}]",
       "sync[0].mirror.labelSelector: "},
      // A value left out by a template must not widen the rule to the whole namespace.
      {base + "sync: [{name: a, mirror: {apiVersion: v1, kind: Secret, labelSelector: }}]",
       "sync[0].mirror.labelSelector: has no value"},
      {base + "sync: [{name: a, kubeslice: {excludedNamespaces: [Shop]}}]",
       "sync[0].kubeslice.excludedNamespaces[0]: \"Shop\" is not"},
      {base + "publish: [{secret: {namespace: a, name: b}, restart: [job/x]}]",
       "publish[0].restart[0]: expected deployment/NAME"},
  };
  for (const auto& [text, error] : mistakes) {
    const auto config = parsed(text);
    ASSERT_FALSE(config) << text;
    EXPECT_THAT(config.error().message,
                testing::AllOf(testing::StartsWith("/etc/h/config.yaml:"), testing::HasSubstr(error)));
  }
}

TEST(ConfigFile, NeverRepeatsAPassword) {
  const auto config =
      parsed(record_section +
             "hubs:\n  - {name: a, endpoint: 'https://a', caFile: c, tokenFile: t, proxyURL: 'http://u:hunter2@p:x'}");
  EXPECT_THAT(config.error().message,
              testing::AllOf(testing::HasSubstr("proxyURL"), testing::Not(testing::HasSubstr("hunter2"))));
}

}  // namespace
}  // namespace hubtether::config
