#include "hubtether/fleet/attributes.h"

#include <gmock/gmock.h>

#include "hubtether/core/marks.h"

namespace hubtether::fleet {
namespace {

Attribute label_named(const char* key) { return {Attribute::Kind::label, key}; }
Attribute value_named(const char* key) { return {Attribute::Kind::value, key}; }

TEST(Attributes, AreTypedAsForKubectl) {
  EXPECT_EQ(parse_edits({"ring=a", "ring=b", "example.com/x=", "old-"}, {"ring=a=b,\n-", "old-"}).value(),
            (Edits{{label_named("ring"), "b"},
                   {label_named("example.com/x"), ""},
                   {label_named("old"), std::nullopt},
                   {value_named("ring"), "a=b,\n-"},
                   {value_named("old"), std::nullopt}}));
}

TEST(Attributes, WhatAHubWouldRefuseOrIsReservedIsAMistake) {
  for (const char* label : {"", "-", "ring", "=a", "a b=c", "ring=a b", "ring=a-", "a=1,b=2", "hubtether.io/worker=x",
                            "hubtether.io/enrolled-", "ha.kubeslice.io/synced-from=a"})
    EXPECT_FALSE(parse_edits({label}, {})) << label;
  for (const char* value : {"", "size", "=a", "a/b=c", "a b=c", "size=\xff"})
    EXPECT_FALSE(parse_edits({}, {value})) << value;
  EXPECT_FALSE(parse_edits({}, {std::string(64, 'a') + "=b"}));
  EXPECT_FALSE(parse_edits({"a=b", "a-"}, {}));
  EXPECT_FALSE(parse_edits({}, {"a-", "a=b"}));
}

TEST(Attributes, ANewRecordInheritsThemButNotWhoMadeTheOther) {
  const Json other = {
      {"metadata",
       {{"labels", {{"ring", "a"}, {"old", "1"}, {marks::enrolled_label, "x"}, {marks::kubeslice_mirror_label, "a"}}},
        {"annotations", {{"values.hubtether.io/size", "1"}, {"values.hubtether.io/zone", ""}, {marks::claim, "{}"}}}}}};
  EXPECT_EQ(with_attributes(Json::object(), attributes_of(other), parse_edits({"old-"}, {"size=2"}).value()),
            reparse(R"({"metadata": {"labels": {"ring": "a"},
                        "annotations": {"values.hubtether.io/size": "2", "values.hubtether.io/zone": ""}}})"));
}

TEST(Attributes, EachHubGetsWhatItLacksAndTheWorkersOwnHubLast) {
  Member member;
  for (const std::size_t hub : {0U, 1U, 2U}) member.records[hub].mirrored = true;
  member.records[3].read = election::read_record({{"metadata", {{"annotations", {{marks::relocate, "m/complete"}}}}}});
  const std::map<std::size_t, Attributes> present{{0, {{label_named("ring"), "b"}}},
                                                  {1, {{label_named("ring"), "a"}, {value_named("size"), ""}}},
                                                  {2, {}},
                                                  {3, {}}};
  const auto records = plan_update("w", member, 1, present, parse_edits({"ring=b"}, {"size-"}).value()).records;
  std::vector<std::tuple<std::size_t, bool, bool>> plan;
  plan.reserve(records.size());
  for (const RecordUpdate& each : records) plan.emplace_back(each.hub, each.is_done, each.is_mirrored);
  ASSERT_THAT(plan, testing::ElementsAre(std::tuple(2U, false, true), std::tuple(0U, true, true),
                                         std::tuple(1U, false, false)));
  EXPECT_EQ(records[0].merge_patch(), reparse(R"({"metadata": {"labels": {"ring": "b"}}})"));
  EXPECT_EQ(records[2].merge_patch(),
            reparse(R"({"metadata": {"labels": {"ring": "b"}, "annotations": {"values.hubtether.io/size": null}}})"));
}

}  // namespace
}  // namespace hubtether::fleet
