// The libraries' headers that nearly every file includes. See precompile.cmake.
#pragma once

#include <utility>
#include <boost/asio/awaitable.hpp>
#include <chrono>
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <set>
#include <stop_token>
#include <tl/expected.hpp>
