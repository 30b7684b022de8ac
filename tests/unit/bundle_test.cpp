#include <gmock/gmock.h>
#include <zlib.h>

#include <bit>

#include "fake_inputs.h"
#include "hubtether/rules/catalog.h"

namespace hubtether::rules {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::string gzipped(std::string plain) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string repeated(const std::string& piece, int times) {
  std::string all;
  while (times-- > 0) all += piece;
  return all;
}

// For text in Latin-1.
std::string as_utf16(const std::string& text, std::endian order = std::endian::little) {
  std::string file = order == std::endian::little ? "\xFF\xFE" : "\xFE\xFF";
  for (const char c : text) file += order == std::endian::little ? std::string{c, '\0'} : std::string{'\0', c};
  return file;
}

std::string with_line_ends(const std::string& text, const std::string& ending) {
  std::string file;
  for (const char c : text) file += c == '\n' ? ending : std::string(1, c);
  return file;
}

// The same ASCII text, as editors and shells save it.
std::vector<std::string> savings_of(const std::string& text) {
  const std::string crlf = with_line_ends(text, "\r\n"), cr = with_line_ends(text, "\r");
  return {text, crlf, cr, "\xEF\xBB\xBF" + crlf, as_utf16(crlf), as_utf16(cr), as_utf16(text, std::endian::big)};
}

class Bundles : public testing::Test {
 protected:
  Bundles() { world.namespaced_kinds = {{"ConfigMap", true}, {"Deployment", true}, {"Namespace", false}}; }

  static std::string manifest(const std::string& name, const std::string& more = "") {
    return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n" + more;
  }

  void store(const std::map<std::string, std::string>& files, Json metadata = Json::object()) {
    metadata.update({{"name", "shop"}, {"namespace", "hub"}, {"labels", {{"hubtether.io/bundle", ""}}}});
    Json object = {{"apiVersion", "v1"}, {"kind", options.kind}, {"metadata", metadata}};
    for (const auto& [key, file] : files)
      object[options.kind == "Secret" ? "data" : "binaryData"][key] = base64_encode(file);
    world.put(Side::hub, object);
  }

  SourceResult result() { return world.render(bundle("apps", options)).sources.at(options.kind + "/shop"); }

  SourceResult result_of(const std::string& file, const std::string& key = "all.yaml") {
    store({{key, file}});
    return result();
  }

  static std::vector<std::string> keys_in(const SourceResult& source) {
    std::vector<std::string> keys;
    keys.reserve(source.objects.size());
    for (const Desired& entry : source.objects) keys.push_back(entry.key.str());
    return keys;
  }

  Json only_body(const std::string& file) {
    const SourceResult source = result_of(file);
    EXPECT_EQ(source.error, "");
    EXPECT_EQ(source.objects.size(), 1U);
    return Json::parse(source.objects.at(0).body);
  }

  FakeInputs world;
  BundleOptions options{.ns = "hub"};
};

TEST_F(Bundles, TakeDocumentsListsAndJsonInAnyOrder) {
  store({{"a.yaml", "# Source: chart/empty.yaml\n---\n---\n" + manifest("a") + "...\n--- # none\n\n---\nnull\n"},
         {"b.json", R"({"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "b"}}]})"},
         {"c.yaml",
          "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Namespace, metadata: {name: n, namespace: "
          "x}}\n- {kind: List}\n"},
         {"d.json",
          "{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"d\"}}\n"
          "{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"e\"}}"},
         {".gitkeep", ""}});
  EXPECT_EQ(result().error, "");
  EXPECT_THAT(keys_in(result()), ElementsAre("ConfigMap default/a", "ConfigMap default/b", "ConfigMap default/d",
                                             "ConfigMap default/e", "Namespace n"));
}

TEST_F(Bundles, AFileGivesTheSameHoweverItWasSaved) {
  const std::string clean = manifest("x", "data:\n  script: |\n    one\n    two\n");
  const Json expected = only_body(clean);
  EXPECT_EQ(expected["data"]["script"], "one\ntwo\n");
  for (const std::string& file : savings_of(clean)) EXPECT_EQ(only_body(file), expected) << file;
  for (const std::string& file : {clean.substr(0, clean.size() - 1), "---\n\xEF\xBB\xBF" + clean,
                                  "%YAML 1.1\n---\n" + clean, manifest("x", "data: {old: '1'}\n") + "---\n" + clean}) {
    EXPECT_EQ(only_body(file), expected) << file;
  }
  EXPECT_EQ(result_of(gzipped(clean.substr(0, 9)) + gzipped(clean.substr(9)), "all.yaml.gz").objects.at(0).body,
            dump(expected));
  options.kind = "Secret";
  EXPECT_EQ(only_body(clean), expected);
}

TEST_F(Bundles, AMistakeIsTheSameHoweverItsFileWasSaved) {
  for (const char* mistake : {"kind: [unclosed\n", "a: \"unclosed\n", "a:\n\tb: 1\n", "kind: ConfigMap\n"}) {
    const std::string clean = manifest("good") + "---\n" + mistake;
    const std::string expected = result_of(clean).error;
    EXPECT_THAT(expected, Not(IsEmpty()));
    for (const std::string& file : savings_of(clean)) {
      const SourceResult source = result_of(file);
      EXPECT_EQ(source.error, expected) << file;
      EXPECT_THAT(source.mentioned, ElementsAre("good")) << file;
      EXPECT_FALSE(source.opaque) << file;
    }
  }
}

TEST_F(Bundles, DocumentsAreMeasuredOneByOneHoweverTheFileWasSaved) {
  const std::string document = "---\n" + manifest("x") + "# " + std::string(110'000, ',') + "\n";
  for (const std::string& file : savings_of(document + document)) EXPECT_EQ(result_of(file).error, "");
  for (const std::string& half : savings_of(document)) EXPECT_EQ(result_of(half + half).error, "");
}

TEST_F(Bundles, Utf16IsDecodedWholeOrRefused) {
  const std::string start = as_utf16(manifest("x", "data:\n  a: caf\xE9"));
  EXPECT_EQ(only_body(start + "\x3D\xD8\x80\xDE")["data"]["a"], "caf\u00E9\U0001F680");
  EXPECT_THAT(result_of(start + "\x3D\xD8").error, HasSubstr("all.yaml: this starts as UTF-16"));
  EXPECT_THAT(result_of(start + "\n").error, HasSubstr("all.yaml: this starts as UTF-16"));
  EXPECT_THAT(result_of(as_utf16(manifest("x")).substr(2)).error, HasSubstr("all.yaml:1: this is not UTF-8"));
}

TEST_F(Bundles, ScalarsAreTypedAsKubectlTypesThem) {
  const Json body = only_body(manifest("y", R"(spec:
  numbers: [0644, 0o17, 0x1F, 0b11, 1_000, +1, -0755, 1.0, 1e3, .5, 08]
  flags: [yes, Off, y, TRUE]
  texts: ['0644', 1.2.3, 500m, 1Gi, 12:30, 2026-01-01, tRuE, -, --, 0x, =, !!str 7, 1e, inf]
  twice: 1
  twice: 2
  base: &base {a: 1, b: 1}
  merged: {<<: *base, b: 2}
)"));
  EXPECT_EQ(name_of(body), "y");
  EXPECT_EQ(dump(body["spec"]["numbers"]), "[420,15,31,3,1000,1,-493,1,1000,0.5,8]");
  EXPECT_EQ(body["spec"]["flags"], R"([true, false, true, true])"_json);
  EXPECT_TRUE(std::ranges::all_of(body["spec"]["texts"], &Json::is_string)) << body["spec"]["texts"];
  EXPECT_EQ(body["spec"]["twice"], 2);
  EXPECT_EQ(body["spec"]["merged"], R"({"a": 1, "b": 2})"_json);
}

TEST_F(Bundles, AMistakeNamesKeyAndLineAndNothingIsApplied) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"kind: [unclosed\n", "bad.yaml:7: "},
      {"a: \"hunter2\n", "bad.yaml:7: "},
      {",\n", "bad.yaml:6: "},
      {"hunter2\n", "bad.yaml:6: a valid apiVersion and kind"},
      {"kind: ConfigMap\napiVersion: v1\n", "bad.yaml:6: a name is required"},
      {manifest("x", "  namespace: 2026\n"), "bad.yaml:6: metadata.namespace must be text"},
      {manifest("x", "  labels: [a]\n"), "bad.yaml:6: metadata.labels must be a map"},
      {manifest("x", "data: {a: caf\xE9}\n"), "bad.yaml:10: this is not UTF-8"},
      {manifest("x", "  annotations: {hubtether.io/keep: ture}\n"), "hubtether.io/keep must be true or false"},
      {manifest("x", "  annotations: {hubtether.io/ignore: spec.replicas}\n"), "is not a JSON pointer"},
      {"kind: List\nitems: [{}]\n", "bad.yaml:6: items[0]: "}};
  for (const auto& [document, message] : cases) {
    const SourceResult source = result_of(manifest("good") + "---\n" + document, "bad.yaml");
    EXPECT_THAT(source.error, HasSubstr(message));
    EXPECT_THAT(source.error, Not(HasSubstr("hunter2")));
    EXPECT_EQ(source.state, SourceResult::State::failed);
    EXPECT_THAT(source.objects, IsEmpty());
    EXPECT_TRUE(source.mentioned.contains("good")) << document;
  }
}

TEST_F(Bundles, WhatCannotBeUnpackedMayWantAnything) {
  const std::string packed = gzipped(manifest("x"));
  const std::vector<std::pair<std::string, std::string>> cases{
      {manifest("x"), "x.gz: it is not gzip"},
      {packed.substr(0, packed.size() - 4), "x.gz: the gzip data is cut short"},
      {gzipped(std::string(17 << 20, ' ')), "larger than the limit of 16 MiB"}};
  for (const auto& [file, message] : cases) {
    EXPECT_THAT(result_of(file, "x.gz").error, HasSubstr(message));
    EXPECT_TRUE(result().opaque);
  }
}

TEST_F(Bundles, ABrokenFileWhoseNamesCannotBeFoundMayWantAnything) {
  const std::string broken = "kind: [unclosed\n---\n" + manifest("x");
  EXPECT_FALSE(result_of(broken).opaque);
  const std::string no_bom = as_utf16(broken).substr(2);
  std::string crowded = broken;
  for (int i = 0; i < 30'000; ++i) crowded += "name: n" + std::to_string(i) + "\n";
  for (const std::string& file : {gzipped(manifest("x")), no_bom, crowded}) EXPECT_TRUE(result_of(file).opaque);
}

TEST_F(Bundles, ABrokenOneStillSaysWhatIsToBeKept) {
  for (const char* wish : {"'true'", "ture"}) {
    const std::string kept = manifest("x", std::string("  annotations: {hubtether.io/keep: ") + wish + "}\n");
    EXPECT_THAT(result_of(kept + "---\n" + manifest("y") + "---\nkind: [unclosed\n").kept,
                ElementsAre(Key{Side::worker, "", "ConfigMap", "default", "x"}));
  }
}

TEST_F(Bundles, JsonHasTheSameLimits) {
  const auto file_with = [](int values) {
    return R"({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}, "spec": [0)" +
           repeated(",0", values) + "]}";
  };
  EXPECT_EQ(result_of(file_with(100'000), "a.json").error, "a.json: a document has more than 100000 values");
  EXPECT_EQ(result_of(file_with(50'000), "a.json").error, "a.json:1: a manifest has more than 50000 values");
  EXPECT_EQ(result_of(repeated(file_with(49'000), 21), "a.json").error,
            "a.json: the bundle has more than 1000000 values");
  EXPECT_THAT(result_of(std::string(65, '[') + std::string(65, ']')).error, HasSubstr("deeper than 64 levels"));
}

TEST_F(Bundles, EachDocumentHasALimitOfItsOwn) {
  const auto document_with = [](int aliases) {
    return manifest("x") + "# " + std::string(120'000, '-') + "\nrow: &row [0" + repeated(",0", 999) + "]\nrows: [0" +
           repeated(",*row", aliases) + "]\n";
  };
  EXPECT_THAT(result_of(document_with(48) + "---\n" + document_with(48) + "---\n" + document_with(48)).error,
              IsEmpty());
  EXPECT_THAT(result_of(document_with(100)).error, HasSubstr("a document has more than 100000 values"));
  EXPECT_THAT(result_of(repeated(document_with(48) + "---\n", 21)).error, HasSubstr("more than 1000000 values"));
}

TEST_F(Bundles, AManifestThatNoServerTakesIsAMistake) {
  const SourceResult source = result_of(manifest("x", "data: {a: " + std::string(3 << 20, 'a') + "}\n"));
  EXPECT_EQ(source.error, "all.yaml:1: an API server takes no object larger than 3 MiB");
  EXPECT_TRUE(source.mentioned.contains("x"));
}

TEST_F(Bundles, WhatItComesToIsLimited) {
  const auto numbered = [](int count, const std::string& rest) {
    std::string file;
    for (int i = 0; i < count; ++i) file += "---\n" + manifest("n" + std::to_string(i), rest);
    return file;
  };
  EXPECT_EQ(result_of(numbered(10'000, "")).objects.size(), 10'000U);
  EXPECT_THAT(result_of(numbered(10'001, "")).error, HasSubstr("the bundle has more than 10000 manifests"));
  EXPECT_TRUE(result().mentioned.contains("n10000"));
  EXPECT_EQ(result_of(repeated("{}", 10'001), "a.json").error, "a.json: the bundle has more than 10000 manifests");
  const std::string megabyte = "data: {a: " + std::string(1'000'000, 'a') + "}\n";
  EXPECT_THAT(result_of(numbered(8, megabyte)).error, IsEmpty());
  EXPECT_THAT(result_of(numbered(9, megabyte)).error,
              HasSubstr("as JSON, the bundle is larger than the limit of 8 MiB"));
}

TEST_F(Bundles, AHugeDocumentIsRefusedBeforeItIsHeld) {
  EXPECT_EQ(result_of("---\n" + std::string(8 << 20, 'a')).error, "all.yaml:2: a document is larger than 8 MiB");
  EXPECT_EQ(result_of(R"({"a": ")" + std::string(8 << 20, 'a') + R"("})", "a.json").error,
            "a.json:1: a document is larger than 8 MiB");
  EXPECT_THAT(result_of("---\n[a" + repeated(",0", 100'000)).error,
              HasSubstr("all.yaml:2: a document has more than 100000 values"));
  EXPECT_THAT(result_of("[\n" + repeated("---x" + repeated(",0", 75'000) + ",\n", 2) + "]").error,
              HasSubstr("all.yaml:3: a document has more than 100000 values"));
}

TEST_F(Bundles, OwnersStayUnlessTheManifestIsAnExport) {
  const std::string owners = "  ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u1}]\n";
  EXPECT_TRUE(only_body(manifest("x", owners))["metadata"].contains("ownerReferences"));
  EXPECT_FALSE(only_body(manifest("x", owners + "  uid: u2\n"))["metadata"].contains("ownerReferences"));
}

TEST_F(Bundles, AliasesExpandOnlyToTheLimit) {
  std::string file = "a0: &a0 " + std::string(100'000, 'x') + "\n";
  for (int level = 1; level < 20; ++level) {
    const std::string name = "a" + std::to_string(level), below = "*a" + std::to_string(level - 1);
    file.append(name).append(": &").append(name).append(" [").append(below).append(", ").append(below).append("]\n");
  }
  EXPECT_THAT(result_of(file).error, HasSubstr("grows by more than 256 KiB and 16 times its text"));
  EXPECT_THAT(result_of("# " + std::string(2 << 20, '-') + "\n" + file).error,
              HasSubstr("or 16 MiB, with aliases expanded"));
}

TEST_F(Bundles, WithNamespacesNothingOutsideThemIsApplied) {
  options.namespaces = {"shop"};
  EXPECT_THAT(result_of(manifest("x")).error, HasSubstr("all.yaml:1: ConfigMap x names no namespace"));
  options.to_ns = "shop";
  EXPECT_THAT(keys_in(result()), ElementsAre("ConfigMap shop/x"));
  EXPECT_THAT(result_of(manifest("x", "  namespace: kube-system\n")).error, HasSubstr("may write only inside shop"));
  EXPECT_THAT(
      result_of("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: x, namespace: shop}}")
          .error,
      HasSubstr("a ClusterRole is in no namespace"));
}

TEST_F(Bundles, AnnotationsCountOnAManifestAndOnTheWholeBundle) {
  const std::string file =
      manifest("a", "  annotations: {hubtether.io/keep: true, hubtether.io/ignore: '/data/a, /data/b'}\n") + "---\n" +
      manifest("b");
  store({{"all.yaml", file}},
        {{"annotations", {{"hubtether.io/recreate", "true"}, {"hubtether.io/ignore", "/data/c"}}}});
  const std::vector<Desired> objects = result().objects;
  EXPECT_TRUE(objects.at(0).keep);
  EXPECT_EQ(objects.at(0).policy, (Policy{true, {"/data/a", "/data/b", "/data/c"}}));
  EXPECT_THAT(objects.at(0).body, Not(HasSubstr("hubtether.io")));
  EXPECT_FALSE(objects.at(1).keep);
  EXPECT_EQ(objects.at(1).policy, (Policy{true, {"/data/c"}}));
}

TEST_F(Bundles, OneWithNoManifestIsAMistakeAndSoIsSuchAGzippedFile) {
  for (const std::string nothing : {"", "\n", "---\n# Source: shop/templates/off.yaml\n", "kind: List\nitems: []\n"}) {
    EXPECT_THAT(result_of(nothing).error, HasSubstr("no manifest"));
    store({{"a.yaml", manifest("x")}, {"shop.yaml.gz", gzipped(nothing)}});
    EXPECT_THAT(result().error, HasSubstr("shop.yaml.gz: it has no manifest"));
    store({{"a.yaml", manifest("x")}, {"off.yaml", nothing}});
    EXPECT_EQ(result().error, "");
  }
  store({});
  EXPECT_EQ(result().state, SourceResult::State::failed);
}

TEST_F(Bundles, OnlyHelmsInstallAndUpgradeHooksAreApplied) {
  const auto job = [&](const std::string& events, const std::string& name = "name: j") {
    return result_of("apiVersion: batch/v1\nkind: Job\nmetadata:\n  " + name + "\n  annotations: {helm.sh/hook: '" +
                     events + "'}\n");
  };
  for (const char* events : {"pre-delete", "post-delete, pre-rollback", "post-rollback", "test", "test-success", "x"}) {
    const SourceResult skipped = job(events, "generateName: j-");
    EXPECT_THAT(std::pair(skipped.error, skipped.objects), testing::Pair("", IsEmpty())) << events;
    EXPECT_THAT(skipped.skipped, ElementsAre(testing::Pair(HasSubstr("Job"), HasSubstr(events))));
  }
  for (const char* events : {"pre-install", "post-install", "pre-upgrade", "pre-delete, Post-Upgrade"})
    EXPECT_TRUE(job(events).objects.at(0).is_hook) << events;
  EXPECT_FALSE(result_of(manifest("x", "  annotations: {helm.sh/hook: pre-install}\n")).objects.at(0).is_hook);
}

TEST_F(Bundles, HelmsKeepIsKeepAlsoInABrokenOne) {
  const std::string kept = manifest("x", "  annotations: {helm.sh/resource-policy: ' Keep'}\n");
  EXPECT_TRUE(result_of(kept).objects.at(0).keep);
  EXPECT_EQ(result_of(kept + "---\nkind: ConfigMap\n").kept.size(), 1);
}

TEST_F(Bundles, OneThatIsRelocatingIsFrozenAndOneThatIsTerminatingWantsNothing) {
  store({{"all.yaml", manifest("x")}}, {{"annotations", {{marks::relocate, ""}}}});
  EXPECT_EQ(result().objects.at(0).mode, Mode::frozen);
  EXPECT_TRUE(result().disowns);
  store({{"all.yaml", manifest("x")}}, {{"deletionTimestamp", "2026-01-01T00:00:00Z"}});
  EXPECT_EQ(result().state, SourceResult::State::terminating);
  EXPECT_THAT(result().objects, IsEmpty());
}

}  // namespace
}  // namespace hubtether::rules
