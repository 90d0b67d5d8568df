// Compiles models for each target, and checks what they compute.
#pragma once

#include "cuda/simulator/simulator.h"
#include "driver/compile.h"
#include "models/model.h"
#include "runner/compare.h"
#include "runner/compiled_library.h"

#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json_fwd.hpp>

namespace modelc::test {

struct TestTarget {
  std::string name;
  CompileOptions options;

  TestTarget withoutFusion() const { return without("fuse"); }
  TestTarget without(std::string pass) const;
  TestTarget placing(std::string pattern, std::string backend) const;
  TestTarget in(Precision precision) const;
};
using Targets = std::vector<TestTarget>;

TestTarget nativeCpu();
TestTarget simulatedCuda();
/// A fixed CPU, for tests of text that depends on the vector unit.
TestTarget avx2Cpu();
/// This machine's CPU, running the schedules of each vector unit.
Targets cpuTargets();
/// Those, a microcontroller's schedules and CUDA: all that an Executable can run.
Targets loadableTargets();
Targets allTargets();
/// Libraries of several CPU levels: the portable ones, and a pair with AVX-512's schedules.
Targets portableTargets();
inline Targets bothDevices() { return {nativeCpu(), simulatedCuda()}; }

/// The graph JSON. No code is generated.
nlohmann::json planOf(const Model &model, const TestTarget &target = nativeCpu());

/// What --print-after prints for a pass or a stage, without the heading.
std::string printedAfter(const Model &model, const std::string &name,
                         const TestTarget &target = nativeCpu());

using Kinds = std::vector<std::string>;
/// The kind of each kernel call, such as "matmul", but for those that only copy or convert, and for
/// what attention runs instead on few queries.
Kinds kernelKinds(const Model &model, const TestTarget &target);

/// The ONNX operators of each kernel call. The default target needs no calls to prepare operands.
using KernelOps = std::vector<std::vector<std::string>>;
KernelOps kernelOps(const Model &model, const TestTarget &target = simulatedCuda());

/// A model's library and, if it has GPU kernels, the simulator that runs them.
class Executable {
public:
  Executable(const Model &model, const TestTarget &target, const cuda::SimulatorOptions &gpu = {});

  /// GPU kernels run in both orders of their threads, and must give the same bits.
  Tensors run(const Tensors &inputs, int threads = 2,
              const std::optional<std::string> &cpuLevel = {}) const;
  const CompiledLibrary &library() const { return loaded; }
  const cuda::Simulator &gpu() const { return *simulator; }

private:
  TemporaryDirectory folder;
  std::unique_ptr<cuda::Simulator> simulator;
  CompiledLibrary loaded;
};

bool haveSameBits(const Tensors &a, const Tensors &b);

/// Compiles once for each target, and compares with the interpreter on each list of inputs, at each
/// CPU level.
void checkOnInputs(const Model &model, const Targets &targets, const std::vector<Tensors> &runs,
                   const Tolerance &tolerance = {});
/// The same on seeded inputs of each size.
void checkAgainstInterpreter(const Model &model, const Targets &targets,
                             const std::vector<DimensionValues> &sizes = {{}},
                             const Tolerance &tolerance = {});

} // namespace modelc::test
