// The test cases that ONNX ships: a model, with inputs and the outputs that they must give.
#pragma once

#include "support/files.h"

#include <optional>
#include <vector>

namespace modelc::test {

enum class Engine : uint8_t { Interpreter, Cpu, Cuda, Wasm, CortexM };

enum class Verdict : uint8_t {
  Passed,
  Refused,  ///< A model error, on import or when compiling.
  Differed, ///< It ran, and gave other values.
  Broke,    ///< Any other error, or a crash.
};

struct Outcome {
  Verdict verdict = Verdict::Passed;
  std::string reason;
};

struct StoredCase {
  /// "node/test_abs".
  std::string name;
  Path folder;

  /// For the few cases that expect values which ONNX does not prescribe.
  std::optional<std::string> whyItMayDiffer() const;
  /// A compiled library goes into `scratch`.
  Outcome run(Engine engine, const Path &scratch) const;
};

/// Those under the `backend/test/data` folder of ONNX's Python package, sorted by name.
std::vector<StoredCase> findStoredCases(const Path &data);

} // namespace modelc::test
