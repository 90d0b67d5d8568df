// A program for the host, written as the code generator would write it:
//
//   table[r][c] = x[r][c] * weights[c] + bias[r]
//   picked[i]   = table[picks[i]]
#include "runtime/core/program.h"

#include <algorithm>
#include <array>
#include <bit>

#ifndef CPU_FEATURES
#define CPU_FEATURES "sse2,rtm,sgx,not-a-feature"
#endif

namespace modelc::runtime {
namespace {

using Row = std::array<float, 4>;
constexpr Row weights = {1, 2, 3, 4};

enum SymbolIndex : uint8_t { Rows, Count };
constexpr Symbol symbols[] = {{"rows", 0, INT64_MAX}, {"count", 0, 1000}};
constexpr Axis tableAxes[] = {{-1, Rows, "rows"}, {4, -1, "4"}};
constexpr Axis pickedAxes[] = {{-1, Count, "count"}, {4, -1, "4"}};

constexpr int64_t integerCode = 0;
constexpr int64_t floatCode = 2;
constexpr Port inputs[] = {{"x", floatCode, 32, Host, 2, tableAxes},
                           {"bias", floatCode, 32, Host, 1, tableAxes},
                           {"picks", integerCode, 64, Host, 1, pickedAxes}};
constexpr Port outputs[] = {{"picked", floatCode, 32, Host, 2, pickedAxes},
                            {"table", floatCode, 32, Host, 2, tableAxes}};

constexpr const char *shapeErrors[] = {"an empty table has no rows to pick"};
constexpr const char *indexErrors[] = {"'picks' holds an index outside 'table'"};

int64_t word(const void *pointer) { return std::bit_cast<int64_t>(pointer); }

void scaleRows(const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
  const auto *x = std::bit_cast<const Row *>(arguments[0]);
  const auto *bias = std::bit_cast<const float *>(arguments[1]);
  const Row &scale = *std::bit_cast<const Row *>(arguments[2]);
  auto *table = std::bit_cast<Row *>(arguments[3]);
  Row &row = *static_cast<Row *>(scratch);
  for (int64_t r = begin; r < end; ++r) {
    for (size_t c = 0; c < row.size(); ++c)
      row[c] = x[r][c] * scale[c] + bias[r];
    table[r] = row;
  }
}

void pickRows(const int64_t *arguments, int64_t begin, int64_t end, void * /*scratch*/) {
  const auto *table = std::bit_cast<const Row *>(arguments[0]);
  const auto *picks = std::bit_cast<const int64_t *>(arguments[1]);
  auto *picked = std::bit_cast<Row *>(arguments[2]);
  for (int64_t i = begin; i < end; ++i) {
    const int64_t row = std::clamp<int64_t>(picks[i], 0, arguments[3] - 1);
    if (row != picks[i])
      *std::bit_cast<int32_t *>(arguments[4]) = 1;
    picked[i] = table[row];
  }
}

int64_t prepare(const int64_t *values, int64_t *extents, Needs *needs) {
  if (values[Rows] == 0 && values[Count] > 0)
    return 1;
  std::ranges::copy(std::array<int64_t, 4>{values[Count], 4, values[Rows], 4}, extents);
  *needs = {.arenaBytes = {values[Rows] * 16, 0}, .scratchBytesPerThread = sizeof(Row)};
  return 0;
}

int64_t call(Frame *frame, int64_t index, HostKernel kernel, const int64_t *arguments,
             int64_t tasks, void *result) {
  modelcRunTasks(frame, kernel, arguments, tasks);
  return frame->observed ? modelcAfterCall(frame, index, Host, &result, 1) : 0;
}

int64_t run(Frame *frame) {
  const int64_t rows = frame->symbols[Rows];
  void *table = frame->arena[Host];
  void *picked = frame->outputs[0];
  const int64_t scale[] = {word(frame->inputs[0]), word(frame->inputs[1]),
                           word(frame->weights[Host]), word(table)};
  if (const int64_t failure = call(frame, 0, scaleRows, scale, rows, table))
    return failure;
  const int64_t pick[] = {word(table), word(frame->inputs[2]), word(picked), rows,
                          word(frame->status[Host])};
  if (const int64_t failure = call(frame, 1, pickRows, pick, frame->symbols[Count], picked))
    return failure;
  return modelcCopy(frame, frame->outputs[1], Host, table, Host, rows * 16);
}

} // namespace

constexpr CpuLevel cpuLevel{"imaginary", CPU_FEATURES, run};

const Program modelcProgram = {
    .name = "lookup",
    .graphJson = R"({"kernels": [
      {"name": "scale", "nodes": ["m", "a"], "ops": ["Mul", "Add"], "flops": "8*rows",
       "bytes": "36*rows + 16"},
      {"name": "pick", "nodes": ["g"], "ops": ["Gather"], "flops": 0, "bytes": "40*count"}]})",
    .symbolCount = 2,
    .symbols = symbols,
    .inputCount = 3,
    .inputs = inputs,
    .outputCount = 2,
    .outputs = outputs,
    .cpuLevelCount = 1,
    .cpuLevels = &cpuLevel,
    .weights = {&weights, nullptr},
    .weightsBytes = {sizeof weights, 0},
    .shapeErrors = shapeErrors,
    .indexErrors = indexErrors,
    .prepare = prepare,
};

} // namespace modelc::runtime
