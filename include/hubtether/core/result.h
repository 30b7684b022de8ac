#pragma once

#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace hubtether {

enum class Fault {
  other,
  stopped,      // called off by this process
  replaced,     // its connection was closed by this process, in favour of a new one
  network,      // no route, refused, reset or timed out
  certificate,  // the server was not verified
  credential,   // no usable token or client certificate
  refused,      // the server answered with an error status
  not_found,    // the API server says that this very object does not exist
  not_served,   // the API server does not know the kind
};

// The message is safe to show: it never holds a credential or a Secret's data.
struct Error {
  std::string message;
  Fault fault = Fault::other;
  int status = 0;  // the HTTP status, if there was one
};

template <typename T = void>
using Result = tl::expected<T, Error>;

inline tl::unexpected<Error> fail(Error error) { return tl::unexpected(std::move(error)); }
inline tl::unexpected<Error> fail(std::string message, Fault fault = Fault::other) {
  return fail(Error{std::move(message), fault});
}

// The same error, saying first what was being done.
inline tl::unexpected<Error> fail(const std::string& doing, Error cause) {
  cause.message = doing + ": " + cause.message;
  return fail(std::move(cause));
}

}  // namespace hubtether
