#include "hubtether/engine/write_log.h"

#include <gmock/gmock.h>

#include "hubtether/core/log.h"

namespace hubtether::engine {
namespace {

class WriteLogging : public testing::Test {
 protected:
  WriteLogging() {
    log::redirect([this](log::Level level, std::string_view) { ++lines[level]; });
  }
  ~WriteLogging() override { log::redirect(nullptr); }

  std::map<log::Level, int> lines;
  WriteLog write_log;
  const MonoTime start = MonoTime{} + 1h;
  const plan::Job apply{.desired = std::make_shared<apply::DesiredObject>(rules::Desired(), 0, rules::Rule())};
};

TEST_F(WriteLogging, ABurstIsCutShortAndThenSummedUp) {
  for (int i = 0; i < 1000; ++i) write_log.note(apply, {.wrote = true}, start);
  EXPECT_EQ(lines[log::Level::info], WriteLog::burst);
  const auto due = write_log.sum_up(start);
  ASSERT_TRUE(due);
  EXPECT_FALSE(write_log.sum_up(*due));
  EXPECT_EQ(lines[log::Level::info], WriteLog::burst + 1);
  write_log.note(apply, {.wrote = true}, *due);
  EXPECT_EQ(lines[log::Level::info], WriteLog::burst + 2);
}

TEST_F(WriteLogging, EveryDeletionIsNamed) {
  for (int i = 0; i < 1000; ++i) write_log.note({.action = plan::Action::prune}, {.wrote = true}, start);
  EXPECT_EQ(lines[log::Level::info], 1000);
}

TEST_F(WriteLogging, AWarningIsGivenOnceAndAJobThatWroteNothingIsNoNews) {
  for (int i = 0; i < 3; ++i) write_log.note(apply, {.warnings = {"deprecated"}}, start);
  EXPECT_EQ(lines, (std::map<log::Level, int>{{log::Level::warn, 1}}));
}

}  // namespace
}  // namespace hubtether::engine
