#include "cuda/simulator/kernel_library.h"

#include "support/process.h"
#include "support/text.h"

#include <cstdlib>
#include <vector>

namespace modelc::embedded {
std::string_view simulatorKernelAbi();
std::string_view simulatorCheckedPrelude();
std::string_view simulatorCheckedCooperation();
std::string_view simulatorDeviceMath();
} // namespace modelc::embedded

namespace modelc::cuda::simulation {
namespace {

using Command = std::vector<std::string>;

Command findCompiler() {
  // As in make, $CXX may hold several words: "ccache g++".
  const char *chosen = std::getenv("CXX");
  Command command = split(chosen ? chosen : "", ' ');
  std::erase(command, "");
  if (!command.empty())
    return command;

  for (const char *name : {"c++", "g++", "clang++"})
    if (const std::optional<Path> compiler = findProgram(name))
      return {compiler->string()};
  throw environmentError("the CUDA simulator needs a C++ compiler, and there is no c++, g++ or "
                         "clang++ on the PATH")
      .withNote("install GCC or Clang, or name one in $CXX");
}

void compile(const Path &source, const Path &prelude, const Path &library, bool tracesAccesses) {
  Command command = findCompiler();
  const auto add = [&](std::initializer_list<std::string> words) {
    command.insert(command.end(), words);
  };
  add({"-std=c++17", "-w", "-pipe", "-shared", "-fPIC", "-fvisibility=hidden"});
  // Like nvcc, contract to FMA. GCC ignores `#pragma unroll`, so it needs -fpeel-loops. Its -O3
  // runs a matmul with 8x8 accumulators at a third of this speed.
  add({"-O2", "-fpeel-loops", "-march=native", "-ffp-contract=fast", "-fno-math-errno"});
  // Division by zero would crash the host. The checked prelude reports it, so the sanitizer's own
  // library is left out.
  add({"-fsanitize=integer-divide-by-zero", "-fno-sanitize-recover=all", "-nodefaultlibs"});
  if (tracesAccesses)
    add({"-DMODELC_TRACE"});
  add({"-include", prelude, "-x", "c++", std::filesystem::absolute(source)});
  add({"-o", library, "-lm", "-lc", "-lgcc"});

  ProcessResult result;
  try {
    result = runProcess(command);
  } catch (const Error &error) {
    throw error.withNote("the CUDA simulator builds kernels with the C++ compiler that $CXX names");
  }
  if (result.status != 0)
    throw environmentError("{}: '{}' cannot build these kernels for the CUDA simulator",
                           source.string(), command.front())
        .withNote(result.errors);
}

} // namespace

KernelLibrary::KernelLibrary(const Path &source, bool tracesAccesses)
    : sourceName(source.filename()) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(source, ignored))
    throw environmentError("{}: the kernels' source is missing", source.string())
        .withNote(
            "the CUDA simulator needs the .cu file that `modelc compile` wrote beside the library");

  writeFile(folder / "kernel_abi.h", embedded::simulatorKernelAbi());
  writeFile(folder / "checked_prelude.h", embedded::simulatorCheckedPrelude());
  writeFile(folder / "checked_cooperation.h", embedded::simulatorCheckedCooperation());
  writeFile(folder / "device_math.h", embedded::simulatorDeviceMath());
  compile(source, folder / "checked_prelude.h", folder / "kernels.so", tracesAccesses);
  library = openLibrary(folder / "kernels.so");
}

const Kernel *KernelLibrary::find(const std::string &name) const {
  return findVariable<const Kernel>(library, "modelcKernel_" + name);
}

ThreadState &KernelLibrary::threadState() const {
  return *findVariable<ThreadState>(library, "modelcThreadState");
}

} // namespace modelc::cuda::simulation
