#pragma once

namespace hubtether::cli {

// Returns the exit status: 0 fine, 1 a finding or a failure, 2 bad usage or a bad config.
int main(int argc, const char* const* argv);

}  // namespace hubtether::cli
