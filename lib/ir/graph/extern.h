// The code that a plug-in supplies for a custom operator: a routine to link, or the source of a GPU
// kernel. Its tensors are dense and row-major.
#pragma once

#include "ir/expr/value.h"

#include <variant>

namespace modelc {

/// A ModelcRoutine that is linked into the library.
struct Routine {
  std::string symbol;
  std::string data;
  /// The paths of what to link, and the contents of one more object file.
  std::vector<std::string> files;
  std::string object;
};

/// The body of a GPU kernel, in the language that the GPU target prints; see ModelcCode.
struct KernelSource {
  std::string name;
  std::string body;
  Exprs sizes;
  Expr blocks;
  int64_t threads = 1;
};

using ExternCode = std::variant<Routine, KernelSource>;

/// The primitive of a custom operator. Its code gets the node's inputs and outputs.
struct Extern {
  std::optional<ExternCode> forHost;
  std::optional<ExternCode> forGpu;
  /// Fills the outputs for the interpreter, if the plug-in can.
  std::function<void(std::span<const Tensor>, std::span<const Tensor>)> evaluate;
};

} // namespace modelc
