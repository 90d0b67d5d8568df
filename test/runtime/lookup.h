// Inputs and outputs for programs/lookup.cpp.
#pragma once

#include "runtime/instance.h"

#include <array>

namespace modelc::test {

/// With x[r][c] = 1 and bias[r] = 10 r.
struct Lookup {
  Lookup(int64_t rows, std::vector<int64_t> indices)
      : x(rows * 4, 1), bias(rows), picks(std::move(indices)), picked(picks.size() * 4),
        table(rows * 4), tableShape{rows, 4}, pickedShape{std::ssize(picks), 4} {
    for (int64_t r = 0; r < rows; ++r)
      bias[r] = 10.0F * r;
  }
  Lookup(const Lookup &) = delete;

  bool isRight() const {
    bool right = true;
    for (size_t i = 0; i < table.size(); ++i)
      right = right && table[i] == bias[i / 4] + 1 + i % 4;
    for (size_t i = 0; i < picked.size(); ++i)
      right = right && picked[i] == bias[picks[i / 4]] + 1 + i % 4;
    return right;
  }

  std::vector<float> x, bias;
  std::vector<int64_t> picks;
  std::vector<float> picked, table;
  int64_t tableShape[2], pickedShape[2];
  std::array<DLTensor, 3> inputs = {view(x, tableShape, 2), view(bias, tableShape, 1),
                                    view(picks, pickedShape, 1)};
  std::array<DLTensor, 2> outputs = {view(picked, pickedShape, 2), view(table, tableShape, 2)};
};

} // namespace modelc::test
