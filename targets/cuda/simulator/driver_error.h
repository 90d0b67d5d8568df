// The exception by which a simulated driver call fails. It becomes the call's result code and the
// text of cuGetErrorString.
#pragma once

#include "cuda/simulator/driver_api.h"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace modelc::cuda::simulation {

class DriverError : public std::runtime_error {
public:
  template <class... Args>
  DriverError(Result result, fmt::format_string<Args...> format, Args &&...args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), result(result) {}

  Result result;
};

inline void require(bool holds, const char *complaint) {
  if (!holds)
    throw DriverError(Result::InvalidValue, "{}", complaint);
}

template <class T> T &output(T *pointer) {
  require(pointer != nullptr, "the pointer for the result is null");
  return *pointer;
}

} // namespace modelc::cuda::simulation
