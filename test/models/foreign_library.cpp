// The programs in foreign/ read tensors from input.raw, and write others to their standard output.
// A tensor is its rank and its extents, as int64, and then its bytes.
#include "models/foreign_library.h"

#include "driver/library_kind.h"
#include "interpreter/interpreter.h"
#include "support/concat.h"
#include "support/process.h"

#include <ranges>
#include <regex>

namespace modelc::test {
namespace {

using Tensors = std::vector<Tensor>;

std::string encode(const std::vector<Tensors> &runs) {
  std::string bytes;
  const auto append = [&](std::span<const std::byte> more) {
    bytes.append(reinterpret_cast<const char *>(more.data()), more.size());
  };
  const int64_t count = std::ssize(runs);
  append(std::as_bytes(std::span(&count, 1)));
  for (const Tensor &tensor : runs | std::views::join) {
    const Extents header = concat(Extents{std::ssize(tensor.extents())}, tensor.extents());
    append(std::as_bytes(std::span(header)));
    append(tensor.bytes());
  }
  return bytes;
}

Tensor decode(std::string_view &bytes, DType type) {
  const auto take = [&](std::span<std::byte> to) {
    invariant(to.size() <= bytes.size(), "an output is cut short");
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char *>(to.data()), to.size()));
  };
  int64_t rank = 0;
  take(std::as_writable_bytes(std::span(&rank, 1)));
  Extents extents(rank);
  take(std::as_writable_bytes(std::span(extents)));
  Tensor tensor(type, extents);
  take(tensor.mutableBytes());
  return tensor;
}

std::string outputOf(const std::vector<std::string> &command, const Path &folder) {
  const ProcessResult result = runProcess(command, folder);
  invariant(result.status == 0,
            fmt::format("{} failed: {}{}", command[0], result.errors, result.output));
  return result.output;
}

std::string runOnBoard(const Path &folder, const std::string &notes) {
  std::smatch stack;
  invariant(std::regex_search(notes, stack, std::regex(R"((\d+) of stack)")),
            "no note on the stack");
  const Path example = SOURCE_FOLDER "/examples/firmware",
             programs = SOURCE_FOLDER "/test/models/foreign";
  outputOf({"arm-none-eabi-gcc",
            "-mcpu=cortex-m4",
            "-mfloat-abi=hard",
            "-O1",
            "-I.",
            "-I",
            example,
            example / "startup.c",
            example / "board.c",
            programs / "run_on_board.c",
            "model.a",
            "-lm",
            "--specs=nano.specs",
            "-nostartfiles",
            "-Wl,--fatal-warnings",
            "-L",
            example,
            "-DSTACK_BYTES=" + stack.str(1),
            "-T",
            programs / "whole_board.ld",
            "-o",
            "firmware.elf"},
           folder);
  return outputOf({"qemu-system-arm", "-machine", "mps2-an386", "-display", "none", "-semihosting",
                   "-kernel", "firmware.elf"},
                  folder);
}

} // namespace

bool isForeign(const CompileOptions &options) {
  return !hasOperatingSystem(cpuFor(options).architecture);
}

std::vector<Tensors> runForeign(const Graph &graph, CompileOptions options,
                                const std::vector<Tensors> &runs) {
  const TemporaryDirectory folder;
  const Architecture architecture = cpuFor(options).architecture;
  options.library = folder / fmt::format("model{}", usualExtension(architecture));
  std::string notes;
  options.onNote = [&](std::string_view note) { notes += note; };
  compile(graph, options);
  writeFile(folder / "input.raw", encode(runs));

  const std::string output =
      architecture == Architecture::Wasm32
          ? outputOf({"node", SOURCE_FOLDER "/test/models/foreign/run_in_node.mjs"}, folder.path())
          : runOnBoard(folder.path(), notes);
  std::string_view rest = output;
  std::vector<Tensors> results(runs.size());
  for (Tensors &outputs : results) {
    for (const Value &port : outputPorts(graph)) {
      const Tensor tensor = decode(rest, port.dtype());
      outputs.push_back(graph.meanings.strings.contains(port.name()) ? tensor.asStrings() : tensor);
    }
  }
  return results;
}

} // namespace modelc::test
