// GroupQueryAttention. The expected values are ONNX Runtime 1.32's.
#include "onnx/ops/microsoft/contrib_checks.h"

#include <fmt/format.h>

namespace modelc {
namespace {

/// Two heads of queries share one of keys. The output is one feature of each head.
struct Step {
  std::string attributes;
  /// Of each sample, with the new tokens.
  std::vector<int64_t> lengths;
  int64_t tokens = 1;
  int64_t past = 0;
  std::string moreOperands;

  std::string model() const {
    return fmt::format(R"(
      g (float[b,s,64] x, float[b,1,p,16] k, float[b,1,p,16] v, int32[b] last, int32 total,
         float[8,8] cos, float[8,8] sin, int64[1,2] ids, float[1,1,2,4] bias, float[2] sinks) => (z)
      <int64[2] shown = {{3, 28}}> {{
        y = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1{}>(
            x, "", "", k, v, last, total, cos, sin{})
        z = Gather<axis = 2>(y, shown) }})",
                       attributes, moreOperands);
  }

  Tensors inputs() const {
    const int64_t batch = std::ssize(lengths);
    std::vector<int64_t> last = lengths;
    for (int64_t &position : last)
      --position;
    return {eighths({batch, tokens, 64}, 3),
            eighths({batch, 1, past, 16}, 5),
            eighths({batch, 1, past, 16}, 7),
            ints({batch}, last, DType::Int32),
            ints({}, {lengths.front()}, DType::Int32),
            eighths({8, 8}, 11),
            eighths({8, 8}, 13),
            ints({1, 2}, {6, 1}),
            eighths({1, 1, 2, 4}, 3),
            eighths({2}, 12)};
  }
};

void check(const Step &step, const std::vector<double> &expected) {
  checkOutputs(step.model(), step.inputs(),
               {floats({std::ssize(step.lengths), step.tokens, 2}, expected)});
}

TEST_CASE("GroupQueryAttention is causal, and rotates by each token's position") {
  check({"", {3}, 3}, {-1, 0.25, -0.6692103, 0.6865202, -0.7444313, -0.0156304});
  check({", do_rotary = 1", {4}, 2, 2}, {-0.2391599, 0.4791003, -0.2057953, 0.6802108});
  check({", do_rotary = 1, rotary_interleaved = 1", {4}, 2, 2},
        {-0.3886916, 0.5526345, -0.2692713, 0.5748118});
}

TEST_CASE("GroupQueryAttention's window, soft cap, bias, positions and sinks") {
  check({", local_window_size = 2, softcap = 0.5, scale = 0.5", {5}, 2, 3},
        {-0.3795757, -0.2762613, -0.6855237, 0.6511559});
  check({", smooth_softmax = 1", {3}, 1, 2}, {-0.03498393, 0.3369045});
  check({", do_rotary = 1", {4}, 2, 2, ", ids, bias, sinks"},
        {-0.1206916, 0.2990503, 0.02590989, 0.321095});
}

TEST_CASE(
    "GroupQueryAttention takes a padded batch, a cache with room to spare and a sliding one") {
  check({", do_rotary = 1", {4, 2}, 1, 3}, {-0.2164283, 0.09154238, -0.7621965, 0.7021244});
  check({", do_rotary = 1", {3}, 1, 6}, {-0.2391599, 0.4791003});
  check({", do_rotary = 1, local_window_size = 2, sliding_window_cache = 1", {7}, 2, 3},
        {-0.5435395, -0.04562374, -0.7842058, 0.474998});
}

TEST_CASE("GroupQueryAttention says which length does not fit") {
  const auto checkFailure = [](const Step &step, const std::string &phrase) {
    checkRunFails(step.model(), step.inputs(), {phrase});
  };
  checkFailure({"", {5}, 1, 2}, "the mask's length");
  checkFailure({"", {3, 0}, 1, 2}, "the mask of a sample is all zeros");
  checkFailure({", do_rotary = 1", {9}, 1, 8}, "8 positions that the model has");
  checkFailure({", local_window_size = 4, sliding_window_cache = 1", {3}, 1, 2},
               "cannot hold a window of 4");
  checkRefused(Step{.moreOperands = R"(, "", "", "", sinks, sinks)"}.model(), {"quantized"});
}

} // namespace
} // namespace modelc
