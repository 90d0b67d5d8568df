// A kernel together with the tensors that it is called on.
#pragma once

#include "ir/graph/extern.h"
#include "kernel/kernel.h"

namespace modelc {

/// Facts for the graph JSON that only a target understands, by their names there.
using Detail = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>>;
using Details = std::vector<std::pair<std::string, Detail>>;

struct Launch {
  /// Shared by all launches of the same code.
  std::shared_ptr<const Kernel> kernel;
  Values inputs;
  Values outputs;
  /// The message of each check. In the kernel, a Checked is named by its position here.
  std::vector<std::string> checks;
  /// If set, this runs instead, and the kernel only gives it a name.
  std::optional<Routine> routine;
  /// The CPU level that the kernel is compiled for.
  size_t level = 0;

  Expr flops = 0;
  /// What its schedule chose.
  Details details;
};

inline bool isSameCode(const Launch &a, const Launch &b) {
  return a.kernel == b.kernel || structureOf(*a.kernel) == structureOf(*b.kernel);
}

} // namespace modelc
