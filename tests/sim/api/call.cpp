#include "api/call.h"

#include <charconv>
#include <span>

#include "hubtether/core/text.h"

namespace hubtether::sim {
namespace {

std::string percent_decode(std::string_view encoded) {
  std::string decoded;
  for (std::size_t i = 0; i < encoded.size(); ++i) {
    unsigned char byte = encoded[i];
    if (byte == '%' && i + 2 < encoded.size()) {
      std::from_chars(encoded.data() + i + 1, encoded.data() + i + 3, byte, 16);
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

void read_parameters(std::string_view query, Call& call) {
  for (const std::string_view pair : split(query, '&')) {
    const std::size_t equals = pair.find('=');
    if (equals != std::string_view::npos) {
      call.parameters.emplace(pair.substr(0, equals), percent_decode(pair.substr(equals + 1)));
    }
  }
}

// Reads [namespaces/NS/]PLURAL[/NAME[/SUBRESOURCE]].
void read_resource(std::span<const std::string_view> segments, Call& call) {
  if (segments.size() > 2 && segments[0] == "namespaces") {
    call.query.ns = segments[1];
    segments = segments.subspan(2);
  }
  for (const Kind* kind : all_kinds) {
    if (kind->api_version == call.api_version && kind->plural == segments[0]) call.query.kind = kind;
  }
  if (segments.size() > 1) call.query.name = percent_decode(segments[1]);
  if (segments.size() > 2) call.subresource = segments[2];
}

Verb verb_of(const HttpRequest& request, const Call& call) {
  if (call.query.kind == nullptr) return Verb::unknown;
  if (request.method == "GET" && !call.query.name.empty()) return Verb::get;
  if (request.method == "GET") return call.parameter("watch").empty() ? Verb::list : Verb::watch;
  if (request.method == "POST") return Verb::create;
  if (request.method == "PUT") return Verb::update;
  if (request.method == "DELETE") return Verb::remove;
  if (request.content_type == "application/merge-patch+json") return Verb::merge_patch;
  if (request.content_type == "application/json-patch+json") return Verb::json_patch;
  return request.content_type == "application/apply-patch+yaml" ? Verb::apply : Verb::unknown;
}

}  // namespace

const std::string& Call::parameter(std::string_view name) const {
  static const std::string none;
  const auto found = parameters.find(name);
  return found == parameters.end() ? none : found->second;
}

Call parse_call(const HttpRequest& request, Writer writer) {
  Call call{.writer = writer};
  const std::size_t question_mark = request.target.find('?');
  if (question_mark != std::string_view::npos) read_parameters(request.target.substr(question_mark + 1), call);

  // The path starts with /api/VERSION or /apis/GROUP/VERSION.
  const auto segments = split(request.target.substr(0, question_mark).substr(1), '/');
  const std::size_t prefix = segments[0] == "api" ? 2 : 3;
  if (segments.size() < prefix) return call;
  call.api_version = segments[1];
  if (prefix == 3) call.api_version.append("/").append(segments[2]);
  if (segments.size() == prefix) {
    call.verb = Verb::discover;
    return call;
  }

  read_resource(std::span(segments).subspan(prefix), call);
  call.verb = verb_of(request, call);
  call.metadata_only = request.accept.find("as=PartialObjectMetadata") != std::string_view::npos;
  call.query.selector = call.parameter("labelSelector");
  constexpr std::string_view by_name = "metadata.name=";
  if (const std::string& fields = call.parameter("fieldSelector"); fields.starts_with(by_name)) {
    call.query.name = fields.substr(by_name.size());
  }
  if (!request.body.empty()) call.body = parse_json(request.body).value_or(Json());
  if (call.verb == Verb::create) call.query.name = text_at(call.body, "metadata", "name");
  return call;
}

Answer refusal(int status, const std::string& reason, const std::string& message, const std::string& name) {
  Json body = {{"apiVersion", "v1"}, {"kind", "Status"}, {"status", "Failure"},
               {"code", status},     {"reason", reason}, {"message", message}};
  if (!name.empty()) body["details"]["name"] = name;
  return {status, body.dump()};
}

}  // namespace hubtether::sim
