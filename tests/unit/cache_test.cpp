#include "hubtether/kube/cache.h"

#include <gmock/gmock.h>

namespace hubtether::kube {
namespace {

// Keeps each object's version.
class Caches : public testing::Test, public Cache<int> {
 protected:
  static constexpr int absent = 0;

  static Json object(int version, const std::string& name = "a") {
    return {{"metadata", {{"name", name}, {"resourceVersion", std::to_string(version)}}}};
  }

  void relist(int version, const std::vector<Json>& items) {
    list_started({});
    for (const Json& item : items) listed(item);
    list_finished(std::to_string(version));
  }

  int cached(const std::string& name = "a") const { return find(name) != nullptr ? *find(name) : absent; }

  int updates = 0;

 private:
  int convert(const Json& object) override { return std::stoi(version_of(object)); }
  void updated() override { ++updates; }
};

TEST_F(Caches, AWriteIsSeenAtOnceAndALateEventDoesNotUndoIt) {
  relist(8, {object(7)});
  answered(asking(), "a", object(10));
  updates = 0;
  changed(object(9), false);
  EXPECT_EQ(cached(), 10);
  EXPECT_EQ(updates, 0);
  changed(object(11), false);
  EXPECT_EQ(cached(), 11);
  EXPECT_EQ(updates, 1);
}

TEST_F(Caches, OfAnAnswerAndAnEventThatCrossTheHigherWins) {
  const Sequence first = asking(), second = asking();
  changed(object(6), false);
  answered(first, "a", object(5));
  EXPECT_EQ(cached(), 6);
  answered(second, "a", object(7));
  EXPECT_EQ(cached(), 7);
}

TEST_F(Caches, ALateAnswerDoesNotBringBackADeletedObject) {
  const Sequence asked = asking();
  changed(object(5), false);
  changed(object(6), true);
  answered(asked, "a", object(5));
  EXPECT_EQ(cached(), absent);
}

TEST_F(Caches, ALateDeletionDoesNotRemoveTheObjectThatReplacedIt) {
  relist(5, {object(5)});
  answered(asking(), "a", object(7));
  changed(object(6), true);
  EXPECT_EQ(cached(), 7);
}

TEST_F(Caches, NotFoundCountsOnlyIfNothingCameMeanwhile) {
  const Sequence asked = asking();
  changed(object(5), false);
  answered(asked, "a", {});
  EXPECT_EQ(cached(), 5);
  answered(asking(), "a", object(6));
  answered(asking(), "a", {});
  changed(object(6), false);
  EXPECT_EQ(cached(), absent);
  changed(object(8), false);
  EXPECT_EQ(cached(), 8);
}

TEST_F(Caches, AListRemovesWhatItLacksButNotWhatWasCreatedAfterIt) {
  relist(3, {object(1, "gone"), object(2, "kept")});
  list_started({});
  answered(asking(), "early", object(4, "early"));
  answered(asking(), "new", object(9, "new"));
  listed(object(2, "kept"));
  list_finished("8");
  EXPECT_THAT(objects(), testing::ElementsAre(testing::Pair("kept", 2), testing::Pair("new", 9)));
}

TEST_F(Caches, AnAnswerThatComesAfterAListIsComparedWithIt) {
  const Sequence asked = asking();
  relist(8, {});
  answered(asked, "early", object(4, "early"));
  answered(asked, "new", object(9, "new"));
  EXPECT_THAT(objects(), testing::ElementsAre(testing::Pair("new", 9)));
}

TEST_F(Caches, AfterARestoreAListWinsWithLowerVersions) {
  relist(90, {object(80), object(81, "b"), object(82, "c")});
  changed(object(91, "c"), true);
  relist(20, {object(10)});
  EXPECT_THAT(objects(), testing::ElementsAre(testing::Pair("a", 10)));
  for (const auto& [name, version] : {std::pair("a", 21), {"b", 22}, {"c", 23}}) {
    changed(object(version, name), false);
    EXPECT_EQ(cached(name), version);
  }
}

TEST_F(Caches, AfterARestoreAnAnswerWinsWhileTheWatchIsSilent) {
  relist(90, {object(80)});
  answered(asking(), "a", object(10));
  answered(asking(), "b", object(11, "b"));
  EXPECT_EQ(cached(), 10);
  EXPECT_EQ(cached("b"), 11);
}

}  // namespace
}  // namespace hubtether::kube
