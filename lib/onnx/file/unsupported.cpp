#include "onnx/file/unsupported.h"

#include "support/error.h"

#include <fmt/ranges.h>

#include <ranges>

namespace modelc {

void Unsupported::add(const std::string &feature, const std::string &place,
                      const std::string &reason) {
  ++features.try_emplace(feature, place, reason).first->second.count;
}

void Unsupported::report() const {
  if (features.empty())
    return;
  Error error = modelError("unsupported {}", fmt::join(features | std::views::keys, ", "));
  for (const auto &[feature, uses] : features) {
    const std::string others = uses.count > 1 ? fmt::format(" and {} more", uses.count - 1) : "";
    error = error.withNote(
        fmt::format("{}, used by {}{}: {}", feature, uses.firstPlace, others, uses.reason));
  }
  throw error.withNote(
      "export the model without these; docs/reference/operators.md lists what is supported");
}

} // namespace modelc
