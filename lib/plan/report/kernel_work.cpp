#include "plan/report/kernel_work.h"

#include "ir/tensor/dtype.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

using Json = nlohmann::json;

/// By name.
std::map<std::string, double> sizesOfWeights(const Json &graph) {
  std::map<std::string, double> sizes;
  for (const Json &tensor : graph.value("tensors", Json::array())) {
    const std::optional<DType> type = parseDType(tensor["dtype"].get<std::string>());
    if (type && tensor["storage"] == "weights")
      sizes[tensor["name"]] = std::ranges::fold_left(tensor["shape"].get<std::vector<double>>(),
                                                     byteSize(*type), std::multiplies());
  }
  return sizes;
}

/// Null if none is. A guard that only a run can decide counts as true.
const Json *variantTaken(const Json &variants, const DimensionValues &dimensions,
                         const std::optional<std::string> &cpuLevel) {
  const auto found = std::ranges::find_if(variants, [&](const Json &variant) {
    if (cpuLevel && variant.contains("cpu_levels") &&
        !std::ranges::contains(variant["cpu_levels"], Json(*cpuLevel)))
      return false;
    return variant["guard"].is_null() || evaluateQuantity(variant["guard"], dimensions) != 0;
  });
  return found == variants.end() ? nullptr : &*found;
}

std::string arithmeticOf(const Json &variant, bool isOnGpu) {
  if (!isOnGpu)
    return variant.value("multiplies", "") == "fp32" ? "fp32" : "";
  if (!variant.contains("tensor_cores"))
    return "";
  const std::string operands = variant.value("multiplies", "");
  return !variant["tensor_cores"].is_null()             ? variant["tensor_cores"]
         : operands == "fp64" || operands == "integers" ? ""
                                                        : "fp32";
}

} // namespace

bool isOnGpu(const Json &entry, const Json &graph) {
  return entry.contains("partition") &&
         graph["partitions"].at(entry["partition"].get<size_t>())["device"] == "cuda";
}

std::optional<std::string> functionAt(const std::optional<std::string> &level, const Json &entry) {
  if (!entry.contains("/variants/0/cpu_levels"_json_pointer))
    return entry.at("name");
  for (const Json &variant : entry["variants"] | std::views::reverse)
    if (std::ranges::contains(variant["cpu_levels"], Json(level.value_or(""))))
      return variant["function"];
  return std::nullopt;
}

std::vector<KernelWork> workOfKernels(const Json &graph, const DimensionValues &given,
                                      const std::optional<std::string> &cpuLevel) {
  const DimensionValues dimensions = withFormulas(given, graph);
  const std::map<std::string, double> weights = sizesOfWeights(graph);
  const bool predatesDetails = !graph.contains("/provenance/version"_json_pointer);
  std::vector<KernelWork> all;
  for (const Json &entry : graph.at("kernels")) {
    KernelWork &work = all.emplace_back();
    work.flops = evaluateQuantity(entry.at("flops"), dimensions);
    work.bytes = evaluateQuantity(entry.at("bytes"), dimensions);
    work.isProduct = predatesDetails;
    if (!entry.contains("variants"))
      continue;
    work.isOnGpu = isOnGpu(entry, graph);
    for (const std::string input : entry["inputs"])
      work.weightBytes += weights.contains(input) ? weights.at(input) : 0;

    const Json *variant = variantTaken(entry["variants"], dimensions, cpuLevel);
    work.runs = variant != nullptr;
    if (!variant)
      continue;
    // Code from cuBLAS or a plug-in has no schedule, and is mostly products.
    work.isProduct |= variant->contains("multiplies") || !variant->contains("schedule");
    work.arithmetic = arithmeticOf(*variant, work.isOnGpu);
    work.touchesOnlyPart = variant->value("touches", "") == "part";
  }
  return all;
}

} // namespace modelc
