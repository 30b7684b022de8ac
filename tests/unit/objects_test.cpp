// Objects that the agent can read only in part, and edits of objects that others keep writing.
#include "hubtether/rules/objects.h"

#include <gmock/gmock.h>

#include "hubtether/kube/framing.h"
#include "hubtether/rules/catalog.h"

namespace hubtether::rules {
namespace {

std::string nested(int depth) {
  return R"({"apiVersion":"v1","kind":"Thing","note":"[{\"[","spec":)" + std::string(depth - 1, '[') +
         std::string(depth - 1, ']') + R"(,"metadata":{"name":"x"}})";
}

TEST(DeepObjects, LoseOnlyTheirDeepestLevelsAndAreMarked) {
  EXPECT_EQ(defect_of(kube::parse_object(nested(max_json_depth)).value()), "");
  for (const int depth : {max_json_depth + 1, 10'000}) {
    const Json object = kube::parse_object(nested(depth)).value();
    EXPECT_THAT(defect_of(object), testing::HasSubstr("256"));
    EXPECT_EQ(name_of(object), "x");
    EXPECT_EQ(text_at(object, "note"), "[{\"[");
  }
  EXPECT_FALSE(kube::parse_object(nested(10'000).substr(0, 5'000)));
}

std::string with_empty_maps(std::size_t count) {
  std::string maps;
  for (std::size_t i = 0; i < count; ++i) maps += "{},";
  return R"({"kind":"Thing","metadata":{"name":"x"},"spec":{"for":[{"name":"a,[{"}],"many":[)" + maps + "0]}}";
}

TEST(CrowdedObjects, AreRefusedAsAnAnswer) {
  EXPECT_TRUE(kube::parse_answer(with_empty_maps(max_object_values - 20)));
  EXPECT_THAT(kube::parse_answer(with_empty_maps(max_object_values)).error().message,
              testing::HasSubstr("300000 values"));
}

TEST(CrowdedObjects, LoseOnlyTheirLargestPartsInAListAndAreMarked) {
  const Json object = kube::parse_object(with_empty_maps(max_object_values)).value();
  EXPECT_THAT(defect_of(object), testing::HasSubstr("300000 values"));
  EXPECT_EQ(name_of(object), "x");
  EXPECT_EQ(at(object, "spec"), R"({"for": [{"name": "a,[{"}], "many": null})"_json);
}

TEST(DeepObjects, AreNeitherMirroredNorPruned) {
  const SourceResult result = mirror("rule", {"v1", "Thing"}).each->render(kube::parse_object(nested(260)).value());
  EXPECT_EQ(result.state, SourceResult::State::failed);
  EXPECT_EQ(result.objects.at(0).mode, Mode::paused);
}

TEST(Edits, AreGuardedByTheFieldsThatTheyChangeAndNoOthers) {
  const Json live = R"({"metadata": {"uid": "u"}, "status": {"theirs": 1, "list": [1], "a/b": 1}})"_json;
  const Json wanted = R"({"metadata": {"uid": "u"}, "status": {"theirs": 1, "list": [1, 2], "new": {"k": 1}}})"_json;
  EXPECT_EQ(Json::parse(edit(Side::hub, live, wanted, "", "status").value().guarded_body), R"([
    {"op": "test", "path": "/metadata/uid", "value": "u"},
    {"op": "test", "path": "/status/a~1b", "value": 1},
    {"op": "test", "path": "/status/list", "value": [1]},
    {"op": "test", "path": "/status/new", "value": null},
    {"op": "remove", "path": "/status/a~1b"},
    {"op": "add", "path": "/status/list/-", "value": 2},
    {"op": "add", "path": "/status/new", "value": {"k": 1}}
  ])"_json);
}

}  // namespace
}  // namespace hubtether::rules
