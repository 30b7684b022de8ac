// Plays the scenarios in tests/data/election. Each line about a hub is one read of its record.
#include "hubtether/election/election.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"
#include "hubtether/state/state.h"

namespace hubtether::election {
namespace {

using Answer = Observation::Answer;
using Words = std::vector<std::string>;

std::string option_in(const Words& words, const std::string& key, const std::string& fallback) {
  for (const std::string& word : words) {
    if (word.starts_with(key + "=")) return word.substr(key.size() + 1);
  }
  return fallback;
}

Json claim_in(const Words& words) {
  const auto seconds = parse_unsigned(words.at(3));
  return {{"activeIdentity", option_in(words, "identity", words.at(2))},
          {"endpoint", option_in(words, "endpoint", "https://" + words[2] + ".test")},
          {"lastUpdated", seconds ? format_time({static_cast<std::int64_t>(*seconds)}) : words[3]}};
}

class Stage {
 public:
  Stage() { configure({"a", "b"}); }

  void play(const Words& words) {
    const std::string& verb = words[0];
    if (verb == "expect") return expect(words);
    if (verb == "hubs") {
      configure({words.begin() + 1, words.end()});
    } else if (verb == "restart") {
      restart();
    } else if (verb == "rename") {
      settings_.hubs[index_of(words.at(1))].name = words.at(2);
      restart();
    } else if (verb == "without") {
      for (Hub& hub : settings_.hubs) hub.identity.clear();
    } else if (verb == "follow") {
      settings_.follow_older_claims = true;
    } else if (verb == "pin" || verb == "unpin") {
      pin_ = verb == "pin" ? words.at(1) : "";
    } else {
      read(index_of(verb), words);
    }
    decision_ = decide(settings_, observations_, memory_, pin_);
    memory_ = decision_.memory;
  }

 private:
  void configure(const Words& names) {
    settings_.hubs.clear();
    for (const std::string& name : names) settings_.hubs.push_back({name, "https://" + name + ".test", name});
    restart();
  }

  void restart() {
    observations_.assign(settings_.hubs.size(), {});
    memory_ = state::decode(state::encode({.memory = memory_})).value().memory;
  }

  std::size_t index_of(const std::string& name) const {
    const auto found = std::ranges::find(settings_.hubs, name, &Hub::name);
    if (found == settings_.hubs.end()) throw std::invalid_argument("no hub or command is called " + name);
    return found - settings_.hubs.begin();
  }

  void read(std::size_t hub, const Words& words) {
    static const std::map<std::string, Answer> failures{{"silent", Answer::unreachable},
                                                        {"untrusted", Answer::bad_certificate},
                                                        {"forbidden", Answer::unauthorized},
                                                        {"ambiguous", Answer::ambiguous},
                                                        {"gone", Answer::gone}};
    const std::string& what = words.at(1);
    Json& record = records_[words[0]];
    Observation seen{.answer = Answer::record};
    if (what == "claims") {
      record["status"]["activeController"] = claim_in(words);
    } else if (what == "annotates-claim") {
      record["metadata"]["annotations"][marks::claim] = dump(claim_in(words));
    } else if (what == "annotated") {
      record["metadata"]["annotations"][marks::relocate] = words.size() > 2 ? words[2] : "";
    } else if (what == "paused") {
      record["metadata"]["annotations"]["hive.openshift.io/" + words.at(2)] = words.at(3);
    } else if (what == "bare") {
      record = Json::object();
    } else {
      seen.answer = failures.at(what);
    }
    if (seen.answer == Answer::record) seen.record = read_record(record);
    seen.started = ++tick_;
    seen.finished = ++tick_;
    observations_[hub] = succeed(observations_[hub], seen);
  }

  void expect(const Words& words) const {
    EXPECT_EQ(to_string(decision_.phase), words.at(1)) << decision_.reason;
    EXPECT_EQ(decision_.active, words[1] == "Searching" ? std::nullopt : std::optional(index_of(words.at(2))));
    const std::string recheck = option_in(words, "recheck", "");
    EXPECT_EQ(decision_.recheck, recheck.empty() ? std::nullopt : std::optional(index_of(recheck)));
    for (const std::string& word : words) {
      const auto parts = split(word, '=');
      if (parts.size() != 2 || parts[0] == "recheck") continue;
      EXPECT_EQ(to_string(decision_.hubs[index_of(std::string(parts[0]))].verdict), parts[1]);
    }
  }

  Settings settings_;
  std::vector<Observation> observations_;
  std::map<std::string, Json> records_;
  Memory memory_;
  Decision decision_;
  std::string pin_;
  Sequence tick_ = 0;
};

TEST(Observations, ACompleteMarkDoesNotOutliveAReadThatDisprovesIt) {
  const Observation live = succeed({}, {.answer = Answer::record, .saw_complete = true});
  EXPECT_FALSE(succeed(live, {.answer = Answer::unreachable}).saw_complete);
  const Observation gone = succeed({}, {.answer = Answer::gone, .saw_complete = true});
  EXPECT_TRUE(succeed(gone, {.answer = Answer::unreachable}).saw_complete);
}

class ElectionScenarios : public testing::TestWithParam<std::filesystem::path> {};

TEST_P(ElectionScenarios, Hold) {
  std::ifstream file(GetParam());
  std::optional<Stage> stage;
  int number = 0, expectations = 0;
  for (std::string line; std::getline(file, line);) {
    const testing::ScopedTrace trace(GetParam().c_str(), ++number, line);
    std::istringstream text(line);
    const Words words{std::istream_iterator<std::string>(text), {}};
    if (words.empty() || words[0] == "#") continue;
    expectations += words[0] == "expect" ? 1 : 0;
    words[0] == "scenario" ? static_cast<void>(stage.emplace()) : stage->play(words);
  }
  EXPECT_GT(expectations, 0);
}

std::vector<std::filesystem::path> scenario_files() {
  std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(HUBTETHER_TEST_DATA "/election"), {});
  std::ranges::sort(files);
  return files;
}

INSTANTIATE_TEST_SUITE_P(Files, ElectionScenarios, testing::ValuesIn(scenario_files()));

}  // namespace
}  // namespace hubtether::election
