#include "stored_case.h"

#include "driver/compile.h"
#include "interpreter/interpreter.h"
#include "ir/graph/verifier.h"
#include "models/foreign_library.h"
#include "onnx/file/model_file.h"
#include "onnx/file/tensor_file.h"
#include "onnx/import/import.h"
#include "runner/compare.h"
#include "runner/compiled_model.h"
#include "runner/simulation.h"

#include <algorithm>
#include <ranges>

namespace modelc::test {
namespace {

namespace fs = std::filesystem;
using Tensors = std::vector<Tensor>;

/// ONNX's defaults, which none of the stored cases overrides.
constexpr double rtol = 1e-3;
constexpr double atol = 1e-7;

/// The files or folders that exist, of those that `pattern` numbers from 0.
std::vector<Path> numbered(const Path &folder, fmt::format_string<size_t> pattern) {
  std::vector<Path> paths;
  while (fs::exists(folder / fmt::format(pattern, paths.size())))
    paths.push_back(folder / fmt::format(pattern, paths.size()));
  return paths;
}

/// The file of each of a model's inputs, by name.
std::map<std::string, Path> inputFiles(const Path &model, const Path &dataSet) {
  SourceModel source = readModel(model);
  std::erase_if(source.inputs,
                [&](const auto &input) { return source.initializers.contains(input.name); });
  std::map<std::string, Path> files;
  for (const auto &[input, file] : std::views::zip(source.inputs, numbered(dataSet, "input_{}.pb")))
    files[input.name] = file;
  return files;
}

bool asksForConstant(const Error &error, const std::string &input) {
  return std::ranges::any_of(error.notes(), [&](const std::string &note) {
    return note.contains(fmt::format("--const {}=FILE", input));
  });
}

/// Does as a user would: makes an input a constant only when the importer asks for that.
Graph importAsAdvised(const Path &model, const std::map<std::string, Path> &inputs) {
  ImportOptions options;
  while (true) {
    try {
      return importModel(model, options);
    } catch (const Error &error) {
      const size_t before = options.constants.size();
      for (const auto &[name, file] : inputs)
        if (asksForConstant(error, name))
          options.constants.emplace(name, readTensorProto(file));
      if (options.constants.size() == before)
        throw;
    }
  }
}

Tensors execute(const Graph &graph, const Tensors &inputs, Engine engine, const Path &library) {
  verify(graph);
  if (engine == Engine::Interpreter)
    return interpret(graph, inputs);
  if (engine == Engine::Wasm || engine == Engine::CortexM)
    return runForeign(graph, engine == Engine::Wasm ? forWasm() : forCortexM(), {inputs}).front();
  compile(graph, {.target = engine == Engine::Cuda ? Target::Cuda : Target::Cpu,
                  .library = library,
                  .nvcc = {.architectures = {"sm_80"}}});
  const CompiledLibrary compiled(library);
  return compiled.usesGpu() ? runSimulated(compiled, inputs, {}, {.threads = 1})
                            : CompiledModel(compiled, {.threads = 1}).run(inputs);
}

Outcome judge(const Tensors &outputs, const std::vector<Path> &expectedFiles) {
  if (outputs.size() != expectedFiles.size())
    return {Verdict::Broke,
            fmt::format("{} outputs, not {}", outputs.size(), expectedFiles.size())};
  for (const auto &[output, file] : std::views::zip(outputs, expectedFiles)) {
    const Tensor expected = readTensorProto(file);
    const Comparison comparison =
        compare(output, expected,
                isFloat(expected.dtype()) ? Tolerance{.rtol = rtol, .atol = atol} : Tolerance{});
    if (!comparison.matches)
      return {Verdict::Differed, fmt::format("{}: {}", file.stem().string(), comparison.summary)};
  }
  return {};
}

Outcome runDataSet(const Path &model, const Path &dataSet, Engine engine, const Path &scratch) {
  const std::map<std::string, Path> files = inputFiles(model, dataSet);
  const Graph graph = importAsAdvised(model, files);
  Tensors inputs;
  for (const Value &input : graph.inputs)
    inputs.push_back(readTensorProto(files.at(input.name())));
  const Path library = scratch / dataSet.filename().replace_extension(".so");
  return judge(execute(graph, inputs, engine, library), numbered(dataSet, "output_{}.pb"));
}

} // namespace

std::optional<std::string> StoredCase::whyItMayDiffer() const {
  if (name.contains("bernoulli") ||
      (name.contains("training_dropout") && !name.contains("zero_ratio")))
    return "it expects the draws of NumPy's random generator";
  if (name == "node/test_dft_inverse" || name == "node/test_dft_inverse_opset19")
    return "it expects NumPy's rounding error, 1.9e-7, where the exact result is 0";
  return std::nullopt;
}

Outcome StoredCase::run(Engine engine, const Path &scratch) const {
  const Path model = folder / "model.onnx";
  Outcome outcome{Verdict::Broke, "it has no data"};
  try {
    for (const Path &dataSet : numbered(folder, "test_data_set_{}"))
      if (outcome = runDataSet(model, dataSet, engine, scratch); outcome.verdict != Verdict::Passed)
        break;
  } catch (const Error &error) {
    std::string_view message = error.what();
    if (const std::string place = model.string() + ": "; message.starts_with(place))
      message.remove_prefix(place.size());
    return {error.kind() == ErrorKind::Model ? Verdict::Refused : Verdict::Broke,
            std::string(message)};
  }
  return outcome;
}

std::vector<StoredCase> findStoredCases(const Path &data) {
  std::vector<StoredCase> cases;
  for (const Path suite : {"node", "pytorch-converted", "pytorch-operator", "simple"})
    for (const Path &folder : fs::directory_iterator(data / suite))
      cases.push_back({suite / folder.filename(), folder});
  std::ranges::sort(cases, {}, &StoredCase::name);
  return cases;
}

} // namespace modelc::test
