// Decides whether the simulated GPU could load a fatbin, from the architectures that it has code
// for.
#pragma once

#include <set>
#include <string_view>

namespace modelc::cuda::simulation {

/// A compute capability.
struct Architecture {
  int number; ///< 86 for sm_86.

  int majorVersion() const { return number / 10; }
  int minorVersion() const { return number % 10; }
  /// The most shared memory that a kernel may ask for.
  int mostSharedBytes() const;
};

/// From a name like "sm_80". Anything else is a usage error.
Architecture parseArchitecture(std::string_view name);

/// The numbers of those that the first fatbin inside a `file` has code for. None if it has no
/// fatbin.
std::set<int> architecturesIn(std::string_view file);

/// Throws a DriverError if `image` is a fatbin that a GPU of this architecture could not run.
void checkImage(const void *image, Architecture gpu);

} // namespace modelc::cuda::simulation
