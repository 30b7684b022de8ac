// Each story is a sequence of versions that Hive's relocation controller gives a ClusterDeployment.
#include "hubtether/daemon/relocation_counter.h"

#include <gmock/gmock.h>

#include "hubtether/core/marks.h"

namespace hubtether::daemon {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Relocations : public testing::Test {
 protected:
  Relocations() { show(); }

  void mark(const std::string& value) {
    object["metadata"]["annotations"] = value.empty() ? Json::object() : Json{{marks::relocate, value}};
    show();
  }

  void set_failed(const char* status, const char* reason) {
    object["status"]["conditions"] = {{{"type", "RelocationFailed"}, {"status", status}, {"reason", reason}},
                                      {{"type", "Unreachable"}, {"status", "True"}, {"reason", "Other"}}};
    show();
  }

  void show() { counter.note_version(election::read_record(object), in_use, now); }

  void wait_for_reason() {
    now += RelocationCounter::wait_for_reason;
    counter.note_time(now);
  }

  // Each as "name reason count".
  std::vector<std::string> aborted() const {
    std::vector<std::string> lines;
    lines.reserve(counters.relocations_aborted.size());
    for (const auto& [key, count] : counters.relocations_aborted) {
      lines.push_back(key.first + " " + key.second + " " + std::to_string(count));
    }
    return lines;
  }

  Counters counters;
  RelocationCounter counter{counters};
  Json object = Json::object();
  MonoTime now;
  bool in_use = true;
};

TEST_F(Relocations, AnotherMarkAfterTheClearingIsANewMatch) {
  for (const char* value : {"one/outgoing", "", "two/outgoing", "three/outgoing", "", "four/complete"}) mark(value);
  wait_for_reason();
  EXPECT_THAT(aborted(), ElementsAre("one new_match 1", "three new_match 1", "two new_match 1"));
  EXPECT_THAT(counters.relocations_completed, ElementsAre(testing::Pair("four", 1)));
}

TEST_F(Relocations, TheConditionThatFollowsTheClearingGivesTheReason) {
  const auto abort_then = [&](const std::string& name, const char* status, const char* reason) {
    mark(name + "/outgoing");
    set_failed("True", "MoveFailed");
    mark("");
    set_failed(status, reason);
  };
  abort_then("a", "True", "MultipleMatchingRelocates");
  abort_then("b", "False", "NoMatchingRelocates");
  abort_then("c", "True", "NoConnection");
  EXPECT_THAT(aborted(), ElementsAre("a multiple_matches 1", "b no_match 1", "c new_match 1"));
  wait_for_reason();
  EXPECT_EQ(aborted().size(), 3);
}

TEST_F(Relocations, WhereHiveHasNothingMoreToWriteTheStandingConditionGivesIt) {
  mark("a/outgoing");
  mark("");
  show();
  EXPECT_THAT(aborted(), IsEmpty());
  wait_for_reason();
  set_failed("True", "MultipleMatchingRelocates");
  mark("b/outgoing");
  mark("");
  wait_for_reason();
  EXPECT_THAT(aborted(), ElementsAre("a no_match 1", "b multiple_matches 1"));
}

TEST_F(Relocations, AConditionFromBeforeTheMoveDoesNotHideTheReason) {
  set_failed("True", "MultipleMatchingRelocates");
  for (const char* value : {"a/outgoing", "", "b/outgoing", ""}) mark(value);
  set_failed("False", "NoMatchingRelocates");
  EXPECT_THAT(aborted(), ElementsAre("a new_match 1", "b no_match 1"));
}

TEST_F(Relocations, AMarkThatComesLateOrComesBackIsNoNewMatch) {
  for (const char* value : {"a/outgoing", "", "a/outgoing", ""}) mark(value);
  now += RelocationCounter::wait_for_reason;
  mark("b/outgoing");
  EXPECT_THAT(aborted(), ElementsAre("a no_match 2"));
}

TEST_F(Relocations, AnArrivalAndAStandbysCopyCountAsNothing) {
  for (const char* value : {"a/incoming", ""}) mark(value);
  in_use = false;
  for (const char* value : {"b/outgoing", "", "c/outgoing", "c/complete"}) mark(value);
  wait_for_reason();
  EXPECT_THAT(aborted(), IsEmpty());
  EXPECT_THAT(counters.relocations_completed, IsEmpty());
}

TEST_F(Relocations, TheNumberOfSeriesIsBounded) {
  for (int index = 0; index <= 60; ++index) mark("move-" + std::to_string(index) + "/outgoing");
  EXPECT_EQ(aborted().size(), 51);
  EXPECT_EQ(aborted().front(), "(other) new_match 10");
}

}  // namespace
}  // namespace hubtether::daemon
