// One line of `check`.
#pragma once

#include "output.h"

namespace hubtether::cli {

struct Step {
  std::string cluster, name;
  Tone result;
  std::string detail, remedy;
};

}  // namespace hubtether::cli
