#include "llvm/link/wasm_module.h"

#include "llvm/emit/emit.h"

#include <llvm/BinaryFormat/Wasm.h>
#include <llvm/Support/DataExtractor.h>
#include <llvm/Support/LEB128.h>

namespace modelc::llvmgen {
namespace {

using namespace llvm::wasm;

constexpr size_t headerBytes = sizeof WasmMagic + sizeof WasmVersion;

std::string unsignedLeb(uint64_t number) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::encodeULEB128(number, stream);
  return bytes;
}

std::string customSection(std::string_view name, std::string_view contents) {
  const std::string body = fmt::format("{}{}{}", unsignedLeb(name.size()), name, contents);
  return char{WASM_SEC_CUSTOM} + unsignedLeb(body.size()) + body;
}

/// What comes before the contents of a data segment that is copied to the weights' address.
std::string segmentHeader(int64_t bytes) {
  std::string header{0, WASM_OPCODE_I32_CONST};
  llvm::raw_string_ostream stream(header);
  llvm::encodeSLEB128(wasmWeightsAddress, stream);
  return header + char{WASM_OPCODE_END} + unsignedLeb(bytes);
}

/// Copies a module, with the weights as one more data segment.
void addWeights(std::string_view linked, const DataSymbol &weights, const Path &module) {
  FileWriter writer(module);
  const auto write = [&](std::string_view bytes) { writer.write(std::as_bytes(std::span(bytes))); };
  write(linked.substr(0, headerBytes));
  const llvm::DataExtractor reader(linked, true, 4);
  for (uint64_t offset = headerBytes; reader.isValidOffset(offset);) {
    const char id = static_cast<char>(reader.getU8(&offset));
    const uint64_t size = reader.getULEB128(&offset), end = offset + size;
    const bool countsSegments =
        !weights.pieces.empty() && (id == WASM_SEC_DATA || id == WASM_SEC_DATACOUNT);
    const bool getsWeights = countsSegments && id == WASM_SEC_DATA;
    std::string body = countsSegments ? unsignedLeb(reader.getULEB128(&offset) + 1) : "";
    body += linked.substr(offset, end - offset);
    if (getsWeights)
      body += segmentHeader(weights.size);
    write(id + unsignedLeb(body.size() + (getsWeights ? weights.size : 0)) + body);
    if (getsWeights)
      writeSymbol(writer, weights);
    offset = end;
  }
  writer.close();
}

} // namespace

void linkWasmModule(const LinkInputs &inputs, std::string_view stamp, const Path &module) {
  const Path builtins = inputs.workFolder / "builtins.o",
             linked = inputs.workFolder / "linked.wasm";
  writeFile(builtins, wasmBuiltinsObject());
  const DataSymbol &weights = inputs.weights.front();
  // Not --compress-relocations, which makes an invalid constant of an address above 2 GiB.
  std::vector<std::string> arguments{
      "wasm-ld", "--no-entry", "--fatal-warnings", "--strip-all", "--export=modelc_get_api",
      "--export=modelc_allocate", "--export=modelc_free", "--export-table",
      // A stack that overflows then traps, and overwrites nothing.
      "--stack-first", fmt::format("-zstack-size={}", wasmWeightsAddress),
      fmt::format("--global-base={}", wasmWeightsAddress + weights.size), builtins.string()};
  arguments.insert(arguments.end(), inputs.objects.begin(), inputs.objects.end());
  runLinker(arguments, linked);
  addWeights(readFile(linked) + customSection("modelc", stamp), weights, module);
}

} // namespace modelc::llvmgen
