#include "runner/seeded_inputs.h"

#include "support/error.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <set>

namespace modelc {
namespace {

void checkNames(std::span<const PortInfo> inputs, const DimensionValues &dimensions) {
  std::set<std::string> known;
  for (const PortInfo &input : inputs)
    for (const AxisInfo &axis : input.axes)
      if (axis.isDynamic)
        known.insert(axis.text);
  for (const auto &[name, value] : dimensions)
    if (!known.contains(name))
      throw usageError("--dim {}={}: the library has no such dynamic dimension", name, value)
          .withNote(known.empty() ? "all its shapes are fixed"
                                  : fmt::format("it has '{}'", fmt::join(known, "', '")));
}

int64_t chooseExtent(const AxisInfo &axis, const DimensionValues &dimensions) {
  const auto given = dimensions.find(axis.text);
  if (!axis.isDynamic || given == dimensions.end())
    return std::clamp<int64_t>(1, axis.min, axis.max);
  if (given->second < axis.min || given->second > axis.max)
    throw usageError("--dim {}={}: the library was compiled for {}..{}", axis.text, given->second,
                     axis.min, axis.max);
  return given->second;
}

std::optional<int64_t> fixedInteger(std::string name, bool onlyZeroIsSafe) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name.contains("mask"))
    return 1;
  if (onlyZeroIsSafe || name.contains("token_type") || name.contains("segment"))
    return 0;
  return std::nullopt;
}

/// Uses the generator's raw bits, since the standard's distributions differ between libraries.
void fill(Tensor &tensor, std::optional<int64_t> integer, std::mt19937 &generator) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const auto bits = static_cast<int64_t>(generator());
    if (isFloat(tensor.dtype()))
      tensor.set(i, Scalar::ofReal(static_cast<double>(bits >> 8) * 0x1p-23 - 1));
    else
      tensor.set(i, Scalar::ofInteger(integer.value_or(bits & 1)));
  }
}

} // namespace

DimensionValues parseDimensions(std::span<const std::string> assignments) {
  DimensionValues values;
  for (const std::string &assignment : assignments) {
    const size_t equals = assignment.rfind('=');
    const std::optional<int64_t> value = parseInteger(assignment.substr(equals + 1));
    if (equals == std::string::npos || !value || *value < 0)
      throw usageError("--dim takes NAME=N here, not '{}'", assignment);
    if (!values.try_emplace(assignment.substr(0, equals), *value).second)
      throw usageError("--dim gives '{}' twice", assignment.substr(0, equals));
  }
  return values;
}

std::vector<Tensor> seededInputs(std::span<const PortInfo> inputs,
                                 const DimensionValues &dimensions) {
  checkNames(inputs, dimensions);
  std::vector<Tensor> tensors;
  for (const PortInfo &input : inputs) {
    Extents extents;
    for (const AxisInfo &axis : input.axes)
      extents.push_back(chooseExtent(axis, dimensions));
    tensors.emplace_back(input.dtype, extents);
  }

  const bool onlyZeroIsSafe = std::ranges::any_of(tensors, [](const Tensor &tensor) {
    return isFloat(tensor.dtype()) && std::ranges::contains(tensor.extents(), 1);
  });
  std::mt19937 generator;
  for (size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i].isString) // They stay empty.
      tensors[i] = tensors[i].asStrings();
    else
      fill(tensors[i], fixedInteger(inputs[i].name, onlyZeroIsSafe), generator);
  return tensors;
}

std::optional<std::vector<Tensor>> withVariedIntegers(std::span<const PortInfo> inputs,
                                                      std::vector<Tensor> seeded) {
  // A smaller tensor may be a shape or a count, which could ask for any time and memory.
  constexpr int64_t fewestElements = 32;
  constexpr int64_t valueCount = 128;
  std::mt19937 generator;
  bool isVaried = false;
  for (size_t input = 0; input < inputs.size(); ++input) {
    Tensor &tensor = seeded[input];
    const DType type = tensor.dtype();
    if (isFloat(type) || isStorageOnly(type) || type == DType::Bool || tensor.holdsStrings() ||
        tensor.size() < fewestElements || fixedInteger(inputs[input].name, false))
      continue;
    tensor = Tensor(type, tensor.extents());
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.set(i, Scalar::ofInteger(static_cast<int64_t>(generator() % valueCount)));
    isVaried = true;
  }
  return isVaried ? std::optional(std::move(seeded)) : std::nullopt;
}

} // namespace modelc
