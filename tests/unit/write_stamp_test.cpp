#include "hubtether/core/write_stamp.h"

#include <gmock/gmock.h>

namespace hubtether {
namespace {

Json written_by(std::initializer_list<std::pair<int, const char*>> managers) {
  Json object = {{"metadata", {{"resourceVersion", "42"}}}};
  for (const auto& [second, fields] : managers) {
    object["metadata"]["managedFields"].push_back(
        {{"time", "1970-01-01T00:00:0" + std::to_string(second) + "Z"}, {"fieldsV1", Json::parse(fields)}});
  }
  return object;
}

TEST(LastEdits, TellALaterWriteOfStatusOrFinalizersFromOneOfContent) {
  for (const char* later : {R"({"f:status": {}})", R"({"f:metadata": {"f:finalizers": {}}})"}) {
    const LastEdit edit = last_edit_of(written_by({{1, R"({"f:spec": {}})"}, {2, later}}));
    EXPECT_EQ(edit.stamp, (WriteStamp{42, 1}));
    EXPECT_TRUE(edit.touched_since) << later;
  }
  const LastEdit edit =
      last_edit_of(written_by({{3, R"({"f:metadata": {"f:labels": {}}})"}, {2, R"({"f:status": {}})"}}));
  EXPECT_EQ(edit.stamp, (WriteStamp{42, 3}));
  EXPECT_FALSE(edit.touched_since);
}

TEST(LastWrites, OfAFieldAreNotMovedByOtherManagers) {
  const Json record =
      written_by({{1, R"({"f:status": {"f:activeController": {}}})"}, {5, R"({"f:status": {"f:x": {}}})"}});
  EXPECT_EQ(last_write_of(record, "activeController"), (WriteStamp{42, 1}));
  EXPECT_EQ(last_write_of(record, "other"), (WriteStamp{42, WriteStamp::latest}));
}

}  // namespace
}  // namespace hubtether
