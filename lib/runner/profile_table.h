// The table that `modelc bench --profile` prints.
#pragma once

#include "runner/profile.h"

namespace modelc {

enum class ProfileView : uint8_t {
  /// A row for each function, however many nodes share it; the slowest first.
  Kernel,
  /// A row for each operator, which gets the kernels that it leads; the slowest first.
  Operator,
  /// A row for each launch, in order of execution.
  Order,
};

std::string toText(const Profile &profile, ProfileView view);

} // namespace modelc
