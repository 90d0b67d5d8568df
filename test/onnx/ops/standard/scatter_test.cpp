#include "onnx/checks.h"

namespace modelc {
namespace {

TEST_CASE("ScatterElements applies its updates in order, and checks its indices") {
  const auto model = [](const std::string &reduction) {
    return "g (float[2,3] x, int64[2,2] i, float[2,2] u) => (y) {"
           "  y = ScatterElements<axis = 1, reduction = \"" +
           reduction + "\">(x, i, u) }";
  };
  const Tensors inputs{counting({2, 3}), ints({2, 2}, {2, -1, 1, 0}), floats({2, 2}, {9, 7, 0, 8})};
  checkOutputs(model("none"), inputs, {floats({2, 3}, {1, 2, 7, 8, 0, 6})});
  checkOutputs(model("add"), inputs, {floats({2, 3}, {1, 2, 19, 12, 5, 6})});
  checkOutputs(model("max"), inputs, {floats({2, 3}, {1, 2, 9, 8, 5, 6})});
  checkRunFails(model("none"), {inputs[0], ints({2, 2}, {0, 0, 3, 0}), inputs[2]},
                {"out of range"});
}

TEST_CASE("ScatterND writes whole slices") {
  checkOutputs(R"(
    g (float[3,2] x, int64[2,1] i, float[2,2] u) => (y) { y = ScatterND<reduction = "mul">(x, i, u) })",
               {counting({3, 2}), ints({2, 1}, {-1, 0}), counting({2, 2})},
               {floats({3, 2}, {3, 8, 3, 4, 5, 12})});
}

TEST_CASE("MaxUnpool puts each maximum back") {
  checkOutputs(R"(
    g (float[1,2,4] x) => (y) {
      peaks, places = MaxPool<kernel_shape = [2], strides = [2]>(x)
      y = MaxUnpool<kernel_shape = [2], strides = [2]>(peaks, places)
    })",
               {floats({1, 2, 4}, {1, 2, 4, 3, 8, 5, 6, 7})},
               {floats({1, 2, 4}, {0, 2, 4, 0, 8, 0, 0, 7})});
}

TEST_CASE("MaxUnpool counts through the input of the MaxPool that gave its indices") {
  const auto model = [](std::string_view extents, std::string_view mode, std::string_view shape) {
    return fmt::format(R"(g (float[1,2,{}] x) => (y) {{
      peaks, found = MaxPool<kernel_shape = [2], strides = [2], ceil_mode = {}>(x)  s = Shape(x)
      places = Identity(found)  y = MaxUnpool<kernel_shape = [2], strides = [2]>(peaks, places{}) }})",
                       extents, mode, shape);
  };
  const Tensor x = floats({1, 2, 3}, {1, 2, 3, 6, 5, 4});
  for (const char *extent : {"3", "n"}) {
    checkOutputs(model(extent, "0", ", s"), {x}, {floats({1, 2, 3}, {0, 2, 0, 6, 0, 0})});
    checkOutputs(model(extent, "1", ", s"), {x}, {floats({1, 2, 3}, {0, 2, 3, 6, 0, 4})});
    checkOutputs(model(extent, "0", ""), {x}, {floats({1, 2, 2}, {0, 2, 6, 0})});
  }
}

TEST_CASE("MaxUnpool counts other indices through the image that its windows cover") {
  checkOutputs(R"(g (float[1,2,1] x, int64[1,2,1] i) => (y) <int64[3] s = {1, 2, 3}> {
      y = MaxUnpool<kernel_shape = [2], strides = [2]>(x, i, s) })",
               {counting({1, 2, 1}), ints({1, 2, 1}, {1, 3})},
               {floats({1, 2, 3}, {0, 1, 0, 0, 2, 0})});
}

TEST_CASE("TfIdfVectorizer counts n-grams, with skips, in the columns that they name") {
  checkOutputs(R"(
    g (int64[n] x) => (y) {
      y = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 2,
          max_skip_count = 1, pool_int64s = [7, 7, 8, 8, 8], ngram_counts = [0, 1],
          ngram_indexes = [2, 0, 1], weights = [1.0, 10.0, 100.0]>(x)
    })",
               {ints({5}, {7, 8, 8, 7, 8})}, {floats({3}, {3, 20, 200})});
}

} // namespace
} // namespace modelc
