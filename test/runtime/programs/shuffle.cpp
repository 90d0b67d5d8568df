// A program for the GPU, written as the code generator would write it:
//
//   y[i] = x[picks[i]] * weight
//
// With PICKS_ON_HOST the plan wants `picks` on the host, and copies it to the GPU itself.
#include "runtime/core/program.h"

#include <bit>

namespace modelc::runtime {
namespace {

#ifdef PICKS_ON_HOST
constexpr Device picksDevice = Host;
#else
constexpr Device picksDevice = Cuda;
#endif

constexpr float weight = 10;
constexpr int64_t threads = 32;

constexpr Symbol symbols[] = {{"n", 0, INT64_MAX}};
constexpr Axis axes[] = {{-1, 0, "n"}};

constexpr int64_t integerCode = 0;
constexpr int64_t floatCode = 2;
constexpr Port inputs[] = {{"x", floatCode, 32, Cuda, 1, axes},
                           {"picks", integerCode, 64, picksDevice, 1, axes}};
constexpr Port outputs[] = {{"y", floatCode, 32, Cuda, 1, axes}};

constexpr char image[64] = "not a fatbin";
constexpr const char *kernelNames[] = {"shuffle"};
constexpr const char *indexErrors[] = {"'picks' holds an index outside 'x'"};

int64_t word(const void *pointer) { return std::bit_cast<int64_t>(pointer); }

int64_t prepare(const int64_t *values, int64_t *extents, Needs *needs) {
  extents[0] = values[0];
  *needs = {.arenaBytes = {0, values[0] * 8}};
  return 0;
}

int64_t run(Frame *frame) {
  const int64_t n = frame->symbols[0];
  void *picks = frame->arena[Cuda];
  if (const int64_t failure = modelcCopy(frame, picks, Cuda, frame->inputs[1], picksDevice, n * 8))
    return failure;
  const int64_t arguments[] = {word(frame->inputs[0]),     word(picks),
                               word(frame->weights[Cuda]), word(frame->outputs[0]),
                               word(frame->status[Cuda]),  n};
  if (const int64_t failure =
          modelcLaunch(frame, 0, arguments, 6, (n + threads - 1) / threads, threads))
    return failure;
  return frame->observed ? modelcAfterCall(frame, 0, Cuda, frame->outputs, 1) : 0;
}

} // namespace

constexpr CpuLevel cpuLevel{"generic", "", run};

const Program modelcProgram = {
    .name = "shuffle",
    .graphJson = R"({"target": "cuda", "partitions": [{"id": 0, "device": "cuda"}], "kernels": [
      {"name": "shuffle", "nodes": ["g"], "ops": ["Gather"], "flops": "n", "bytes": "16*n"}]})",
    .symbolCount = 1,
    .symbols = symbols,
    .inputCount = 2,
    .inputs = inputs,
    .outputCount = 1,
    .outputs = outputs,
    .cpuLevelCount = 1,
    .cpuLevels = &cpuLevel,
    .weights = {nullptr, &weight},
    .weightsBytes = {0, sizeof weight},
    .fatbin = image,
    .cudaKernelCount = 1,
    .cudaKernelNames = kernelNames,
    .indexErrors = indexErrors,
    .prepare = prepare,
};

} // namespace modelc::runtime
