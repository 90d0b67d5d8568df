#include "cuda/toolchain/nvcc.h"

#include "cuda/codegen/printer.h"
#include "cuda/gpu_limits.h"
#include "support/process.h"
#include "support/text.h"

#include <algorithm>
#include <cstdlib>
#include <set>

namespace modelc::cuda {
namespace {

int numberOf(std::string_view architecture) {
  const std::optional<int64_t> number =
      architecture.starts_with("sm_") ? parseInteger(architecture.substr(3)) : std::nullopt;
  if (number.value_or(0) <= 0 || *number > 9999)
    throw usageError("--cuda-arch: '{}' is not an architecture", architecture)
        .withNote("write them like sm_80,sm_90");
  return static_cast<int>(*number);
}

bool isFile(const Path &path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

/// The packages of modelc's wheel and of NVIDIA's lie side by side.
bool isFromWheel() { return installPrefix().filename() == "modelc_compiler"; }
Path nvccOfWheels() { return installPrefix().parent_path() / "nvidia/cu13/bin/nvcc"; }

Path chooseNvcc(const NvccOptions &options) {
  if (!options.program.empty()) {
    if (const auto found = findProgram(options.program.string());
        found && !options.program.has_parent_path())
      return *found;
    if (!isFile(options.program))
      throw environmentError("--nvcc: there is no program at '{}'", options.program.string());
    return std::filesystem::absolute(options.program);
  }
  if (const char *home = std::getenv("CUDA_HOME"); home && isFile(Path(home) / "bin/nvcc"))
    return std::filesystem::absolute(Path(home) / "bin/nvcc");
  if (isFromWheel() && isFile(nvccOfWheels()))
    return nvccOfWheels();
  if (const std::optional<Path> found = findProgram("nvcc"))
    return *found;
  throw environmentError("--target=cuda needs nvcc, which is not in CUDA_HOME or on the PATH")
      .withNote(fmt::format("install {} (no GPU is needed), or pass --nvcc=PATH",
                            isFromWheel() ? "the extra modelc[cuda]" : "the CUDA Toolkit"));
}

Error explainFailure(const Path &nvcc, const ProcessResult &result) {
  std::string messages = result.errors + result.output;
  messages.erase(messages.find_last_not_of('\n') + 1);
  if (messages.contains("Unsupported gpu architecture"))
    return usageError("--cuda-arch: {}", messages);
  if (messages.contains(std::string(pluginSourceName) + "("))
    return modelError("nvcc rejected the body of a plug-in's kernel:\n{}", messages);
  if (messages.contains("kernels.cu("))
    return internalError("nvcc rejected the generated code:\n" + messages);
  if (messages.contains("host compiler properties"))
    return environmentError("nvcc cannot run a C++ compiler:\n{}", messages)
        .withNote("put gcc and g++ on the PATH, or name one in NVCC_CCBIN");
  return environmentError("'{}' failed with status {}:\n{}", nvcc.string(), result.status,
                          messages);
}

} // namespace

std::vector<int> architecturesFor(const NvccOptions &options, Precision precision) {
  const int first = firstArchitectureWith(precision);
  std::set<int> numbers;
  for (const std::string &name : options.architectures) {
    if (numberOf(name) < first)
      throw usageError("--precision={} needs sm_{} or later, but --cuda-arch names {}",
                       toString(precision), first, name);
    numbers.insert(numberOf(name));
  }
  if (numbers.empty())
    numbers = {std::max(75, first), 80, 90};
  return {numbers.begin(), numbers.end()};
}

Path findNvcc(const NvccOptions &options) {
  // nvcc looks for its toolkit beside the path it was started by. A link to anything else, such as
  // ccache, tells by that path what it stands for.
  const Path chosen = chooseNvcc(options), real = std::filesystem::canonical(chosen);
  return real.filename() == "nvcc" ? real : chosen;
}

DeviceCode compileDeviceCode(std::string_view source, const Path &nvcc,
                             const std::vector<int> &architectures, int jobs,
                             const Path &listings) {
  // Fixed names in a folder of its own keep all of the user's paths, TMPDIR included, away from
  // the shell that nvcc starts.
  const TemporaryDirectory work;
  writeFile(work / "kernels.cu", source);
  std::vector<std::string> arguments{nvcc.string(),
                                     "--fatbin",
                                     "--std=c++17",
                                     "--disable-warnings",
                                     "--resource-usage",
                                     fmt::format("--threads={}", jobs),
                                     "--output-file=kernels.fatbin",
                                     "kernels.cu"};
  for (const int architecture : architectures)
    arguments.push_back(fmt::format("-gencode=arch=compute_{0},code=sm_{0}", architecture));
  arguments.push_back(
      fmt::format("-gencode=arch=compute_{0},code=compute_{0}", architectures.back()));
  if (!listings.empty())
    arguments.emplace_back("--keep");

  const ProcessResult result = runProcess(arguments, work.path(), ".");
  if (result.status != 0)
    throw explainFailure(nvcc, result);
  if (!listings.empty()) {
    writeFile(listings / "ptxas.txt", result.errors + result.output);
    for (const auto &entry : std::filesystem::directory_iterator(work.path()))
      if (entry.path().extension() == ".ptx" || entry.path().filename() == "kernels.fatbin")
        writeFile(listings / entry.path().filename(), readFile(entry.path()));
  }
  return {readFile(work / "kernels.fatbin"), result.errors + result.output};
}

} // namespace modelc::cuda
