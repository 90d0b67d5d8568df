// A randomly generated test case: a small model, its inputs, and the outputs expected from them.
#pragma once

#include "onnx/import/import.h"

#include <array>

namespace modelc::test {

using Tensors = std::vector<Tensor>;

/// The pieces of a model in ONNX's text syntax. Each name ends in its case's seed, so that many
/// cases can share one model, and so one compilation.
struct ModelText {
  std::vector<std::string> inputs, literals, nodes, outputs;
  /// The contents of the inputs that are weights, and the ranges of the dimensions.
  ImportOptions options;

  void append(const ModelText &other);
  std::string text() const;
  Graph import() const { return importModelText(text(), options); }
};

struct Case {
  /// A case with dynamic dimensions has other sizes in each run. In the last they are 0 or 1.
  static constexpr size_t runCount = 3;

  struct Run {
    Tensors inputs, expected;
    std::map<std::string, int64_t> dimensions;
  };

  uint64_t seed = 0;
  ModelText model;
  std::array<Run, runCount> runs;
  /// How far an element of each output may be from the expected one. Most are 0.
  std::vector<double> errors;
  /// The kinds of generator that it is made of.
  std::vector<std::string_view> generators;
};

struct CaseOptions {
  /// By default a few, including one that the first input is made to suit.
  std::optional<int> generatorCount;
  /// The limit for any tensor. It allows two axes that each exceed the widest tile.
  int64_t mostElements = 20'000;
  /// Whether the target rounds the operands of products, to as few digits as bfloat16 has.
  bool roundsProducts = false;
};

/// The same arguments always give the same case.
Case randomCase(uint64_t seed, const CaseOptions &options = {});

/// Says where `actual` is further than `error` from `expected`, if anywhere. NaN equals NaN.
std::optional<std::string> findMismatch(const Tensor &actual, const Tensor &expected, double error);

} // namespace modelc::test
