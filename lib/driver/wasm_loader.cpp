#include "driver/wasm_loader.h"

#include "ir/tensor/dlpack_types.h"
#include "llvm/content_hash.h"
#include "llvm/emit/emit.h"
#include "plan/formulas.h"
#include "runtime/core/program.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace modelc {

namespace embedded {
std::string_view loaderScript();
std::string_view loaderTypes();
} // namespace embedded

namespace {

using Json = nlohmann::json;

/// ASCII, so that a name stays text whichever encoding the file is served in.
std::string literal(const Json &json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

/// Types that JavaScript lacks come as their bits.
std::string arrayFor(DType type) {
  const int64_t bits = 8 * byteSize(type);
  if (isStorageOnly(type) || type == DType::Bool)
    return fmt::format("Uint{}Array", bits);
  if (isFloat(type))
    return fmt::format("Float{}Array", bits);
  return fmt::format("{}{}{}Array", bits == 64 ? "Big" : "", isSigned(type) ? "Int" : "Uint", bits);
}

Json describe(const Value &port, const Plan &plan, Formulas &formulas) {
  const bool isString = plan.meanings.strings.contains(port.name());
  Json shape = Json::array();
  for (const Expr &extent : std::span(port.shape()).first(port.rank() - (isString ? 1 : 0)))
    shape.push_back(extent.isConstant() ? Json(extent.asInteger().value())
                                        : Json(formulas.textOf(extent)));
  const DLDataType type = toDlpack(port.dtype());
  Json json{{"name", port.name()},
            {"dtype", isString ? "string" : toString(port.dtype())},
            {"shape", shape},
            {"array", arrayFor(port.dtype())},
            {"code", type.code},
            {"bits", type.bits},
            {"isOwned", port.hasMeasuredShape()}};
  if (const auto found = plan.meanings.labels.find(port.name());
      found != plan.meanings.labels.end())
    std::visit([&](const auto &labels) { json["labels"] = labels; }, found->second);
  return json;
}

Json describe(const Plan &plan, const std::string &weightsHash) {
  Json json{{"inputs", Json::array()}, {"outputs", Json::array()}, {"states", Json::array()}};
  Formulas formulas(plan);
  for (const Buffer &input : plan.inputs)
    json["inputs"].push_back(describe(input.value, plan, formulas));
  for (const Buffer &output : plan.outputs)
    json["outputs"].push_back(describe(output.value, plan, formulas));
  for (const PlannedState &state : plan.states)
    json["states"].push_back(describe(state.input, plan, formulas));
  json["metadata"] = plan.info.metadata;
  if (plan.weightsFile.empty())
    return json;

  runtime::WeightsHeader header;
  weightsHash.copy(header.hash, sizeof header.hash);
  const int64_t bytes = plan.memoryOf(Device::Host).weightsBytes;
  json["weights"] = {
      {"file", plan.weightsFile},
      {"header", std::string(reinterpret_cast<const char *>(&header), sizeof header)},
      {"address", llvmgen::wasmWeightsAddress},
      {"bytes", roundUp(bytes, runtime::bufferAlignment).asInteger().value()}};
  return json;
}

/// The members of an interface. `form` wraps the type of each one's elements.
std::string membersFor(const Json &ports, fmt::format_string<std::string> form) {
  std::string members;
  for (const Json &port : ports) {
    std::string elements = port["dtype"] == "string" ? "string[]" : port["array"];
    members +=
        fmt::format("  {}: {};\n", literal(port["name"]), fmt::format(form, std::move(elements)));
  }
  return members;
}

/// The first place is the template's own, as long as they are filled from the last to the first.
void fill(std::string &text, std::string_view place, std::string_view contents) {
  text.replace(text.find(place), place.size(), contents);
}

} // namespace

WasmLoader generateWasmLoader(const Plan &plan, const std::string &weightsHash) {
  Json description = describe(plan, weightsHash);
  WasmLoader loader{std::string(embedded::loaderScript()), std::string(embedded::loaderTypes()),
                    llvmgen::ContentHash().add(literal(description)).digits()};
  description["file"] = plan.name + ".wasm";
  description["stamp"] = loader.stamp;
  fill(loader.script, R"("@DESCRIPTION@")", literal(literal(description)));
  fill(loader.types, "  \"@STATES@\": never;\n", membersFor(description["states"], "{}"));
  fill(loader.types, "  \"@OUTPUTS@\": never;\n", membersFor(description["outputs"], "Tensor<{}>"));
  fill(loader.types, "  \"@INPUTS@\": never;\n", membersFor(description["inputs"], "Input<{}>"));
  return loader;
}

} // namespace modelc
