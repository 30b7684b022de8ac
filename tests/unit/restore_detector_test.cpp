#include "hubtether/kube/restore_detector.h"

#include <gtest/gtest.h>

namespace hubtether::kube {
namespace {

Json object(const char* name, const char* version) {
  return {{"metadata", {{"name", name}, {"uid", name}, {"resourceVersion", version}}}};
}

bool was_restored(RestoreDetector detector, const Json& listed, const char* list_version) {
  detector.listed(listed);
  return detector.was_restored(list_version);
}

TEST(RestoreDetection, GoesByTheLatestWriteAfterARestart) {
  const RestoreDetector detector({"x", "50"}, {}, "");
  EXPECT_FALSE(was_restored(detector, object("x", "50"), "50"));
  EXPECT_FALSE(was_restored(detector, object("y", "10"), "60")) << "x may have been deleted";
  EXPECT_TRUE(was_restored(detector, object("y", "10"), "40"));
  EXPECT_TRUE(was_restored(detector, object("x", "20"), "1000000"));
}

TEST(RestoreDetection, GoesByEveryObjectOfACopy) {
  Fingerprint copy;
  copy.set(object("y", "30"));
  const RestoreDetector detector({"x", "50"}, copy, "70");
  EXPECT_FALSE(was_restored(detector, object("y", "30"), "70"));
  EXPECT_FALSE(was_restored(detector, object("y", "80"), "90"));
  EXPECT_TRUE(was_restored(detector, object("y", "30"), "60"));
  EXPECT_TRUE(was_restored(detector, object("y", "20"), "1000000"));
}

}  // namespace
}  // namespace hubtether::kube
