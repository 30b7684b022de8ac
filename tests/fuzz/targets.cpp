// libFuzzer targets for the parsers. $FUZZ_TARGET picks one; seeds/ has a folder for each.
// The sanitizers find crashes. Each target also states what must be true of whatever the parser accepts.
#include <cstdio>
#include <cstdlib>

#include "../unit/hub_objects.h"
#include "hubtether/config/config.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/core/selector.h"
#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"
#include "hubtether/fleet/rescue.h"
#include "hubtether/hub/report.h"
#include "hubtether/kube/framing.h"
#include "hubtether/net/http_codec.h"
#include "hubtether/net/proxy.h"
#include "hubtether/rules/bundle.h"
#include "hubtether/state/state.h"

namespace hubtether::fuzz {
namespace {

void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken property: %s\n", property);
  std::abort();
}

struct Framed {
  std::vector<Json> objects;
  bool accepted = true;
  bool operator==(const Framed&) const = default;
};

constexpr std::size_t frame_limit = 256;  // low, so that inputs reach it

template <typename Splitter>
Framed frame(std::string_view body, std::size_t chunk) {
  Framed framed;
  Splitter splitter(frame_limit, [&](Json object) {
    framed.objects.push_back(std::move(object));
    return Result<>();
  });
  for (std::size_t at = 0; at < body.size() && framed.accepted; at += chunk) {
    framed.accepted = splitter.feed(body.substr(at, chunk)).has_value();
  }
  if constexpr (requires { splitter.finish(); }) framed.accepted = framed.accepted && splitter.finish();
  return framed;
}

template <typename Splitter>
Framed frame_in_any_chunks(std::string_view body) {
  Framed whole = frame<Splitter>(body, body.size());
  const std::size_t varied = 2 + std::hash<std::string_view>()(body) % 61;
  require(frame<Splitter>(body, 1) == whole && frame<Splitter>(body, varied) == whole, "chunking changes nothing");
  return whole;
}

void watch(std::string_view body) {
  const Framed framed = frame_in_any_chunks<kube::LineSplitter>(body);
  if (!framed.accepted) return;
  auto lines = split(body, '\n');
  lines.pop_back();  // not yet ended
  std::erase_if(lines, [](std::string_view line) { return trim(line).empty(); });
  require(
      std::ranges::equal(lines, framed.objects, [](auto line, const Json& event) { return parse_json(line) == event; }),
      "each line is one event");
}

// An object that a list loses is an object pruned.
void list(std::string_view body) {
  const Framed framed = frame_in_any_chunks<kube::ListSplitter>(body);
  const auto whole = parse_json(body);
  if (!whole) return;
  // Of two keys called "items", a parse of the whole keeps only the last.
  const auto& items = elements(at(*whole, "items"));
  const auto& found = framed.objects;
  const bool all_found = items.size() <= found.size() && std::equal(items.rbegin(), items.rend(), found.rbegin());
  require(!framed.accepted || all_found, "no item is lost or changed");

  const Json item = {{"spec", *whole}};
  const std::string proper =
      dump({{"kind", "List"}, {"metadata", {{"resourceVersion", "1"}}}, {"items", {item, item}}});
  if (dump(item).size() > frame_limit) return;
  const Framed refound = frame<kube::ListSplitter>(proper, proper.size());
  require(refound.accepted && refound.objects.size() == 2 && dump(refound.objects[1]) == dump(item),
          "an item may hold any JSON");
}

// The status and the body, if the bytes start with a whole response.
std::optional<std::pair<int, std::string>> read_response(std::string_view bytes, std::size_t chunk) {
  net::ResponseReader reader;
  for (std::size_t at = 0; at < bytes.size(); at += chunk) {
    if (!reader.feed(bytes.substr(at, chunk))) return std::nullopt;
  }
  reader.feed_end();
  if (!reader.done()) return std::nullopt;
  net::Response response = reader.take();
  return std::pair(response.status, std::move(response.body));
}

void response(std::string_view bytes) {
  const auto whole = read_response(bytes, bytes.size()), bytewise = read_response(bytes, 1);
  require(!whole || !bytewise || whole == bytewise, "chunking changes no response");
}

void duration(std::string_view text) {
  const auto parsed = parse_duration(text);
  if (!parsed) return;
  require(*parsed >= 0s, "a duration is not negative");
  require(parse_duration(std::to_string(parsed->count()) + "ns") == parsed, "units agree");
  const auto shown = parse_duration(format_duration(*parsed));
  require(shown && std::chrono::abs(*shown - *parsed) <= 500ms, "a duration reads back, but for rounding");
}

void instant(std::string_view text) {
  const auto parsed = parse_time(text);
  if (!parsed) return;
  // A zone can push it out of the four-digit years.
  if (parsed < parse_time("0000-01-01T00:00:00Z") || parsed > parse_time("9999-12-31T23:59:59Z")) return;
  require(parse_time(format_time(*parsed, 9)) == parsed, "a time reads back");
}

Json annotated(const char* key, std::string_view value) { return {{"metadata", {{"annotations", {{key, value}}}}}}; }

// Others can write a claim, and it goes into the stored state, which must stay readable.
void claim(std::string_view text) {
  const auto parsed = election::read_record(annotated(marks::claim, text)).annotation_claim;
  if (!parsed) return;
  require(!parsed->beats(*parsed), "no claim beats itself");
  state::State state;
  state.memory = {.followed = {{"hub", parsed}}, .hubs = {{"hub", {.claim = parsed}}}};
  const auto stored = state::decode(state::encode(state));
  require(stored && stored->memory == state.memory, "a claim survives a restart");
}

void relocate(std::string_view value) {
  const election::Record record = election::read_record(annotated(marks::relocate, value));
  require(!record.freeze.empty() && record.relocation, "any value freezes");
  const auto slash = value.find('/');
  const bool complete = slash != 0 && slash != std::string_view::npos && value.substr(slash) == "/complete";
  require(record.complete() == complete, "only NAME/complete ends a relocation");
}

void selector(std::string_view text) {
  const std::string given(text);
  require(check_label_selector("key=" + as_label_value(given)).has_value(), "any name can be selected");
  if (!check_label_selector(text) || trim(text).empty()) return;
  require(check_label_selector(given + "," + given).has_value(), "selectors can be joined");
  require(!check_label_selector(given + ",-"), "a good selector does not hide a bad one after it");
}

// The first line is a server, and the rest is NO_PROXY.
void no_proxy(std::string_view text) {
  const auto server = parse_host_port(text.substr(0, text.find('\n')), 443);
  if (!server) return;
  const std::string entries(text.substr(text.find('\n') + 1));
  require(net::bypasses_proxy(entries + "," + server->str(), *server), "a listed server is bypassed");
  require(net::bypasses_proxy(entries, *server) == net::bypasses_proxy(" ,," + entries + " ,", *server),
          "empty entries and spaces mean nothing");
}

void url(std::string_view text) {
  auto parsed = parse_url(text);
  if (!parsed) return;
  require(same_endpoint(text, text), "an endpoint is itself");
  require(parse_host_port(parsed->server.str()) == parsed->server, "an address reads back");
  parsed->userinfo.clear();
  require(parse_url(parsed->str()) == *parsed, "a URL reads back, without its credential");
}

void json(std::string_view text) {
  const auto parsed = parse_json(text);
  if (text.find('\0') != std::string_view::npos)
    return require(!parsed, "a NUL byte is refused");  // nlohmann stops there
  const Json reference = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (parsed) return require(!reference.is_discarded() && dump(*parsed) == dump(reference), "nlohmann reads the same");
  const std::string& why = parsed.error().message;
  require(reference.is_discarded() || why.ends_with("levels") || why.ends_with("range"), "only a limit refuses JSON");
}

void yaml(std::string_view text) {
  const auto parsed = parse_yaml(text);
  if (!parsed) return;
  const auto value = parse_json(dump(*parsed));  // mends invalid UTF-8
  if (!value || !value->is_object()) return;
  const auto containers = std::ranges::count_if(dump(*value), [](char c) { return c == '{' || c == '['; });
  if (static_cast<std::size_t>(containers) >= max_yaml_depth) return;  // JSON may nest deeper than YAML
  const std::string printed = to_yaml(*value);
  require(parse_yaml(printed) == *value, "printed YAML reads back");
}

// The input is tried as a plain file, and as a gzipped one.
void bundle(std::string_view file) {
  for (const std::string key : {"all.yaml", "all.yaml.gz"}) {
    const Json stored = {{"metadata", {{"name", "shop"}}}, {"binaryData", {{key, base64_encode(file)}}}};
    const auto is_set = [](const std::string& name) { return name.size() < 5 ? std::optional(name) : std::nullopt; };
    const rules::SourceResult result = rules::preview(stored, {}, {"w1", is_set, is_set});
    require(
        result.error.empty() || result.error.starts_with(key + ":") || result.error.starts_with("the bundle has no"),
        "a mistake names the key");
    require(!result.error.empty() || rules::Outline::of(stored), "what the agent takes has an outline");
    for (const rules::Desired& entry : result.objects) {
      const auto body = parse_json(entry.body);
      require(body && text_at(*body, "metadata", "name") == entry.key.name, "a manifest is the object that it names");
      require(!entry.key.name.empty() && entry.key.name.find('/') == std::string::npos, "a name is one step of a URL");
    }
  }
}

void configuration(std::string_view text) {
  if (text.find("kubeconfig:") != std::string_view::npos) return;  // it would name a file to read
  const std::string path = "/nonexistent/config.yaml";
  const auto parsed = config::parse(path, text);
  if (!parsed) return require(parsed.error().message.starts_with(path + ":"), "an error names the file");
  require(!parsed->hubs.empty() && parsed->election.poll_interval > 0s && parsed->election.timeout > 0s &&
              parsed->worker.concurrency > 0 && parsed->prune.max_percent <= 100,
          "an accepted config can be run");
  for (const config::Hub& hub : parsed->hubs) {
    require(hub.access.route.endpoint.scheme == "https", "a hub is reached over TLS");
    require(std::ranges::count(parsed->hubs, hub.name, &config::Hub::name) == 1, "hubs have distinct names");
  }
}

void state(std::string_view text) {
  const auto decoded = state::decode(text);
  if (!decoded) return;
  const std::string encoded = state::encode(*decoded);
  const auto again = state::decode(encoded);
  require(again && state::encode(*again) == encoded, "what is stored reads back");
  require(again->memory == decoded->memory && again->ledger.holds.size() == decoded->ledger.holds.size(),
          "no claim or hold is lost");
}

void report(std::string_view text) {
  Json lease = hub::report_lease("w", {}, {});
  lease["metadata"]["annotations"][marks::report] = text;
  const auto received = hub::read_report(lease);
  if (received) require(dump(to_json(received->report)).size() < std::size_t{1} << 17, "a row stays small");
}

// A worker that has been taken over chooses all of this.
void offer(std::string_view text) {
  static const fleet::FleetFile file = fleet::fleet_with_shared_bundles();
  fleet::Roster roster(file);
  for (const char* worker : {"w1", "w2"}) roster.take_record(0, fleet::record_on_hub(file, worker, 0, 1));
  fleet::Offers offers(file, roster, {});
  if (!offers.add("w1", rules::Offer::from_json(parse_json(text).value_or(Json())))) return;
  const fleet::Restoration judged = offers.judge(offers.sources().front(), {});
  if (judged.manifest.is_null()) return;
  const std::string& ns = namespace_of(judged.manifest);
  const bool is_for_it_alone = text_at(judged.manifest, "metadata", "labels", "for") == "w1" ||
                               at(judged.manifest, "metadata", "annotations").contains(marks::workers);
  require(ns == "own-w1" || is_for_it_alone, "one worker plants nothing for another");
}

void token(std::string_view text) {
  const kube::TokenClaims claims = kube::claims_of(std::string(text));
  if (!claims.lifetime) return;
  const Json request = kube::token_request(*claims.lifetime, claims.bound_to);
  require(integer(at(request, "spec", "expirationSeconds")) >= 600, "the server would accept the lifetime");
}

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string, Target> targets{
      {"watch", watch}, {"list", list},         {"duration", duration},    {"time", instant},
      {"claim", claim}, {"relocate", relocate}, {"selector", selector},    {"no-proxy", no_proxy},
      {"url", url},     {"yaml", yaml},         {"config", configuration}, {"state", state},
      {"json", json},   {"response", response}, {"bundle", bundle},        {"report", report},
      {"token", token}, {"offer", offer}};
  const auto found = targets.find(environment("FUZZ_TARGET"));
  if (found != targets.end()) return found->second;
  std::fputs("FUZZ_TARGET must be the name of a folder in tests/fuzz/seeds\n", stderr);
  std::_Exit(2);
}

}  // namespace
}  // namespace hubtether::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = hubtether::fuzz::chosen_target();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
