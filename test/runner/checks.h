// Small tensors and error checks that the runner's tests share.
#pragma once

#include "ir/tensor/tensor.h"
#include "support/files.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace modelc::test {

using Catch::Matchers::ContainsSubstring;
using Reals = std::vector<double>;

/// A library built from test/runtime/programs.
inline Path program(const std::string &name) { return Path(PROGRAMS_FOLDER) / (name + ".so"); }

inline Tensor floats(Extents extents, const Reals &values) {
  return Tensor::ofReals(DType::Float32, std::move(extents), values);
}

inline Tensor longs(const std::vector<int64_t> &values) {
  return Tensor::ofIntegers(DType::Int64, {std::ssize(values)}, values);
}

inline Reals valuesOf(const Tensor &tensor) {
  Reals values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i)
    values[i] = tensor.realAt(i);
  return values;
}

/// The message of the error that `action` throws, which must be of that kind.
template <class Action> std::string failureOf(ErrorKind kind, Action action) {
  try {
    action();
  } catch (const Error &error) {
    CHECK(error.kind() == kind);
    return error.what();
  }
  return "nothing was thrown";
}

/// With these, the lookup program's `table` is [[1,2,3,4],[12,14,16,18]].
inline std::vector<Tensor> lookupInputs(const std::vector<int64_t> &picks = {1}) {
  return {floats({2, 4}, {1, 1, 1, 1, 2, 2, 2, 2}), floats({2}, {0, 10}), longs(picks)};
}

} // namespace modelc::test
