#include <gmock/gmock.h>

#include <random>

#include "hubtether/core/digest.h"
#include "hubtether/core/names.h"
#include "hubtether/core/selector.h"
#include "hubtether/core/text.h"
#include "hubtether/core/time.h"
#include "hubtether/core/url.h"
#include "hubtether/core/yaml.h"

namespace hubtether {
namespace {

using testing::HasSubstr;

TEST(Durations, FollowGo) {
  EXPECT_EQ(parse_duration("300ms"), 300ms);
  EXPECT_EQ(parse_duration("1m30s"), 90s);
  EXPECT_EQ(parse_duration("1.5h"), 90min);
  EXPECT_EQ(parse_duration(".5us"), 500ns);
  EXPECT_EQ(parse_duration("2µs"), 2us);
  EXPECT_EQ(parse_duration("0"), 0s);
  for (const char* bad :
       {"", "5", "s", ".s", "-1s", "inf", "1d", "1 s", "1s2", "99999999999999999999h", "876000h876000h"}) {
    EXPECT_FALSE(parse_duration(bad)) << bad;
  }
  EXPECT_EQ(format_duration(3690s), "1h1m30s");
  EXPECT_EQ(format_duration(300ms), "300ms");
  EXPECT_EQ(format_duration(1549ms), "1.5s");
  EXPECT_EQ(format_duration(119'600ms), "2m");
  EXPECT_EQ(format_duration(0s), "0s");
}

TEST(Instants, AreReadAsRfc3339) {
  EXPECT_EQ(parse_time("1970-01-01T01:00:00.25+01:00"), (WallTime{0, 250'000'000}));
  for (const char* bad : {"", "2026-02-30T00:00:00Z", "2026-01-01T24:00:00Z", "2026-01-01T00:00:00", "2026-01-01",
                          "2026-01-01T00:00:00.Z", "2026-01-01T00:00:00+24:00", "2026-01-01T00:00:00Zx",
                          "infinite-future", "99999-01-01T00:00:00Z", "2026-1-1T00:00:00Z", "2026-01-01T00:00:60Z",
                          "2026-01-01T00:00:00+01", " 2026-01-01T00:00:00Z"}) {
    EXPECT_FALSE(parse_time(bad)) << bad;
  }
  EXPECT_EQ(format_time({-1, 999'999'999}), "1969-12-31T23:59:59Z");
  EXPECT_EQ(format_time({0, 1'999}, 6), "1970-01-01T00:00:00.000001Z");
  EXPECT_EQ(parse_http_date("Thu, 01 Jan 1970 00:01:00 GMT"), WallTime{60});
  EXPECT_FALSE(parse_http_date("infinite-future"));
}

TEST(Instants, SurviveBeingWrittenInAnyYear) {
  std::mt19937_64 random(1);
  std::uniform_int_distribution<std::int64_t> seconds(-62'167'219'200, 253'402'300'799);
  for (int i = 0; i < 2000; ++i) {
    const WallTime instant{seconds(random), static_cast<std::int32_t>(random() % 1'000'000'000)};
    ASSERT_EQ(parse_time(format_time(instant, 9)), instant);
  }
}

TEST(Urls, AreComparedByWhatTheyName) {
  EXPECT_TRUE(same_endpoint("https://Hub.Test:443/", "https://hub.test"));
  EXPECT_TRUE(same_endpoint("https://[0:0::1]:6443/k8s/", "https://[::1]:6443/k8s"));
  EXPECT_FALSE(same_endpoint("https://hub.test/a", "https://hub.test/A"));
  EXPECT_FALSE(same_endpoint("https://hub.test", "https://hub.test:6443"));
  EXPECT_FALSE(same_endpoint("", ""));
  for (const char* bad : {"hub.test", "https://", "https://h:0", "https://h:100000", "https://::1", "https://h/a b",
                          "https://h/\r\nX: y", "https://h?x", "https://[::1", "ftp://h"}) {
    EXPECT_FALSE(parse_url(bad)) << bad;
  }
}

TEST(Urls, KeepAPasswordOutOfTheirText) {
  const auto url = parse_url("http://me:p%40ss@proxy.test:3128");
  EXPECT_EQ(url->userinfo, "me:p@ss");
  EXPECT_EQ(url->str(), "http://proxy.test:3128");
  EXPECT_EQ(percent_encode("a/b+c d?é"), "a%2Fb%2Bc%20d%3F%C3%A9");
}

TEST(Urls, TakeWhatAStrictParserWouldRefuse) {
  EXPECT_EQ(parse_url("https://10.0.0.1.nip.io:6443").value().server, (HostPort{"10.0.0.1.nip.io", 6443}));
  EXPECT_EQ(parse_url("http://me:100%^[@]@proxy.test").value().userinfo, "me:100%^[@]");
}

TEST(Addresses, HaveNoZoneAndNothingAfterThem) {
  for (const char* good : {"10.0.0.1", "::1", "::ffff:10.0.0.1"}) EXPECT_TRUE(is_ip_address(good)) << good;
  for (const char* bad : {"", "10.0.1", "010.0.0.1", "[::1]", "fe80::1%lo"}) EXPECT_FALSE(is_ip_address(bad)) << bad;
  EXPECT_FALSE(is_ip_address(std::string_view("10.0.0.1\0x", 10)));
}

TEST(Text, IsMadeHarmlessForALine) {
  EXPECT_EQ(printable("a\n\x1b[31m\xff é\xc2\x9b"), "a\\x0a\\x1b[31m\\xff é\\xc2\\x9b");
  EXPECT_EQ(shorten("ééééé", 8), "éé...");
}

TEST(Text, IsDecodedByItsByteOrderMark) {
  using namespace std::string_literals;
  for (const auto& file : {"é\n"s, "\uFEFFé\n"s, "\xFF\xFE\xE9\0\n\0"s, "\xFE\xFF\0\xE9\0\n"s}) {
    EXPECT_EQ(decode_text(file).value(), "é\n");
  }
}

TEST(Text, IsTrimmedAndSplit) {
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim(" "), "");
  EXPECT_THAT(split(",a,,", ','), testing::ElementsAre("", "a", "", ""));
  EXPECT_THAT(split("", ','), testing::ElementsAre(""));
}

TEST(Digests, AreReadBackFromHexOrAreNone) {
  EXPECT_EQ(Digest::of("").hex(), "e3b0c44298fc1c149afbf4c8996fb924");
  EXPECT_EQ(Digest::from_hex(Digest::of("").hex()), Digest::of(""));
  for (const char* bad : {"", "e3b0", "e3b0c44298fc1c149afbf4c8996fb92x"}) EXPECT_EQ(Digest::from_hex(bad), Digest{});
}

TEST(Text, Base64RoundTripsAndRefusesJunk) {
  std::string bytes;
  for (int i = 0; i < 70; ++i, bytes += static_cast<char>(i * 37))
    ASSERT_EQ(base64_decode(base64_encode(bytes)), bytes);
  EXPECT_EQ(base64_decode("b2\nsK"), "ok\n");
  for (const char* bad : {"b2s", "b=sK", "!!!!", "===="}) EXPECT_FALSE(base64_decode(bad)) << bad;
}

TEST(Selectors, AreCheckedForSyntax) {
  for (const char* good : {"", "a", "!a", "a=b", "a==b", "a != b", "a=", "x.io/a in (b, c),d notin (e)", "a>1"}) {
    EXPECT_TRUE(check_label_selector(good)) << good;
  }
  for (const char* bad : {"a: b", "a=b,", "=b", "a=b c", "a in (b", "a in b", "A.io/a=b", "a=b&watch=true"}) {
    EXPECT_FALSE(check_label_selector(bad)) << bad;
  }
}

TEST(Selectors, MatchAsAnApiServerDoes) {
  const Labels labels{{"ring", "canary"}, {"size", "12"}, {"blank", ""}};
  for (const char* yes : {"", "ring", "!zone", "ring=canary", " ring == canary , size>3", "zone!=a", "size<13",
                          "blank=", "ring in (main, canary)", "zone notin (a)", "ring in (main,\n  canary)\n"}) {
    EXPECT_TRUE(Selector::parse(yes)->matches(labels)) << yes;
  }
  for (const char* no : {"zone", "!ring", "ring=main", "ring=canary,size>12", "ring!=canary", "zone=", "ring>1",
                         "zone<1", "zone in (a)", "ring notin (canary)"}) {
    EXPECT_FALSE(Selector::parse(no)->matches(labels)) << no;
  }
}

TEST(JsonText, IsRefusedPastItsDepthWithoutBeingQuoted) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(max_json_depth)));
  EXPECT_THAT(parse_json(nested(max_json_depth + 1)).error().message, HasSubstr("deeper"));
  EXPECT_TRUE(parse_json("\"\\\"" + std::string(1000, '[') + "\""));
  EXPECT_THAT(parse_json(R"({"token": "hunter2)").error().message, testing::Not(HasSubstr("hunter2")));
}

TEST(JsonText, KeepsEveryDigitAndCharacter) {
  for (const char* text :
       {"[0, -0, -0.0, 1.0, 0.1, 1e2, 2.2250738585072011e-308, 0.30000000000000004, 1.7976931348623157e308]",
        "[9223372036854775807, -9223372036854775808, 18446744073709551615, 18446744073709551616]",
        R"({"a\u0000\n": "\ud83d\ude00 é \"", "twice": [1], "twice": {"": [[], {}, null, true]}})", " 12.5 \n"}) {
    EXPECT_EQ(dump(parse_json(text).value()), dump(Json::parse(text)));
  }
  for (const char* bad : {"", "{} {}", "[1,]", "01", "1e999", R"("\ud83d")", "\"\xFF\"", "// note\n1"}) {
    EXPECT_FALSE(parse_json(bad)) << bad;
  }
}

TEST(JsonText, ForYamlEscapesOnlyWhatYamlWouldRefuseOrFold) {
  EXPECT_EQ(dump_for_yaml("\x7F\u0085\u2028\uFFFF é€😀"), R"("\u007f\u0085\u2028\uffff é€😀")");
}

TEST(JsonValues, DiffIntoTheSmallestMergePatch) {
  const Json from = R"({"a": {"b": 1, "c": 2}, "d": [1], "e": 1})"_json;
  const Json to = R"({"a": {"b": 1, "f": 3}, "d": [1, 2], "e": 1})"_json;
  EXPECT_EQ(merge_diff(from, to), R"({"a": {"c": null, "f": 3}, "d": [1, 2]})"_json);
  EXPECT_EQ(merge_diff(to, to), Json::object());
}

TEST(Yaml, ExpandsAnchorsAndTypesScalars) {
  EXPECT_EQ(parse_yaml("\xEF\xBB\xBF---\r\na: &x {b: 1, c: '1'}\r\nd: {<<: *x, b: true}\r\n---\r\n").value(),
            R"({"a": {"b": 1, "c": "1"}, "d": {"b": true, "c": "1"}})"_json);
}

TEST(Yaml, RefusesWhatWouldExhaustMemoryOrHideAKey) {
  std::string bomb = "l0: &l0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 12; ++level) {
    const std::string below = "*l" + std::to_string(level - 1);
    bomb +=
        "l" + std::to_string(level) + ": &l" + std::to_string(level) + " [" + join(std::vector(10, below), ",") + "]\n";
  }
  EXPECT_THAT(parse_yaml_tree(bomb).error().message, HasSubstr("aliases expanded"));
  EXPECT_THAT(parse_yaml_tree(std::string(100, '[') + std::string(100, ']')).error().message, HasSubstr("deeper"));
  EXPECT_THAT(parse_yaml_tree("a: &a [*a]").error().message, HasSubstr("contains it"));
  EXPECT_THAT(parse_yaml_tree("a: 1\nb: 1\na: 2").error().message, testing::StartsWith("3: a:"));
  EXPECT_THAT(parse_yaml_tree("a: 1\n---\nb: 1").error().message, HasSubstr("second document"));
  EXPECT_FALSE(parse_yaml_tree(", a"));
}

TEST(Yaml, TakesOldLineEndsAndNamesInvisibleMistakes) {
  EXPECT_EQ(parse_yaml("# c\ra: 1\r").value(), R"({"a": 1})"_json);
  EXPECT_EQ(parse_yaml("\t# caf\xE9\non: 1\n\t\n<<: {on: 2}").value(), R"({"on": 1})"_json);
  EXPECT_EQ(parse_yaml("run: |\n  #!/bin/sh\n  true\n").value(), R"({"run": "#!/bin/sh\ntrue\n"})"_json);
  EXPECT_THAT(parse_yaml_tree("a: 1\nb: \x1B").error().message, testing::StartsWith("2: control characters"));
  EXPECT_THAT(parse_yaml_tree("a:\n\tb: 1\n").error().message, HasSubstr("tab"));
  EXPECT_THAT(parse_yaml_tree("a:\n  b:\u00A01\n  c: 2\n").error().message, HasSubstr("no-break space"));
}

TEST(Yaml, ReadsBackWhatItWrites) {
  const Json value = R"({"a": [{"b": ["*", "", "no", "1", "x: y\n"], "c": {}}, [1, {"d": null}]], "on": "null"})"_json;
  EXPECT_EQ(parse_yaml(to_yaml(value)).value(), value) << to_yaml(value);
  const Json odd = {{"<<", "\x7F\u0085\u2028é😀"}, {std::string(2000, 'k'), {-1.5, true, nullptr, Json::array()}}};
  EXPECT_EQ(parse_yaml(to_yaml(odd)).value(), odd) << to_yaml(odd);
  const Json long_keys = {{std::string(255, '\x0e'), 1}, {std::string(256, '\x0e'), value}};
  EXPECT_EQ(parse_yaml(to_yaml(long_keys)), long_keys);
}

TEST(Yaml, IsWrittenInBlocksWithShortListsOnOneLine) {
  EXPECT_EQ(to_yaml(R"({"rules": [{"apiGroups": [""], "verbs": ["get", "on"]}], "spec": {}})"_json),
            "rules:\n  - apiGroups: [\"\"]\n    verbs: [get, \"on\"]\nspec: {}\n");
}

}  // namespace
}  // namespace hubtether
