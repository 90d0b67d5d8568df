// The loop IR: what the builder makes, when two kernels are the same, and what the verifier stops.
#include "kernel/kernel_builder.h"
#include "kernel/printer.h"
#include "kernel/vectorize.h"
#include "kernel/verifier.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace modelc;
using Catch::Matchers::ContainsSubstring;
using Space = LocalBuffer::Space;

namespace {

const Expr n = symbol("n", {0, 1000});

/// Sums each row of an [n, 16] tensor, by way of a local buffer.
Kernel rowSums(const std::string &name, double initial = 0, Space space = Space::Scratch) {
  const Value x(name + ".x", DType::Float32, {n, 16}), y(name + ".y", DType::Float32, {n});
  KernelBuilder b(name);
  const Expr row = b.tasks(n);
  const Value copy = b.local("copy", DType::Float32, 16, space);
  const Vectorizer vectorize(8, VectorStyle::Simd);
  b.loop("vector", 2, [&](const Expr &vector) {
    const Expr column = vector * 8 + vectorize.lane();
    b.write(vectorize(Stores{{copy, column, x.at(row * 16 + column)}}));
  });
  const Expr sum = b.declare("sum", cast(DType::Float32, initial));
  b.loop("k", 16, [&](const Expr &k) { b.assign({sum}, {sum + copy.at(k)}); }, LoopKind::Unrolled);
  b.when(sum > 0, [&] { b.write({{y, row, sum}}); });
  return *b.finish().kernel;
}

} // namespace

TEST_CASE("a kernel prints as the loop nest that was built") {
  CHECK("\n" + toString(rowSums("sums")) == R"(
kernel sums
  size dim0 = n
  input in0: float32[16*dim0]
  output out0: float32[dim0]
  scratch copy_0: float32[16]
  parallel task < dim0
    for vector_0 < 2
      copy_0[8*vector_0] = in0[16*task + 8*vector_0 x8]
    sum_0: float32 = 0
    unrolled k_0 < 16
      sum_0 = sum_0 + copy_0[k_0]
    if 0 < sum_0
      out0[task] = sum_0
)");
}

TEST_CASE("constant conditions and loops of one trip leave no trace") {
  const Value y("y", DType::Int32, {1});
  KernelBuilder b("one");
  b.tasks(1);
  b.loop("i", 1, [&](const Expr &i) {
    b.when(i < 1, [&] { b.write({{y, i, cast(DType::Int32, 7)}}); }, [&] { b.barrier(); });
  });
  b.loop("never", 0, [&](const Expr &) { b.barrier(); });
  CHECK("\n" + toString(*b.finish().kernel) == R"(
kernel one
  output out0: int32[1]
  parallel task < 1
    out0[0] = 7
)");
}

TEST_CASE("kernels are the same if all but their names and tensors are") {
  const Structure structure = structureOf(rowSums("first"));
  CHECK(structure == structureOf(rowSums("second")));
  CHECK(structure.digest() == structureOf(rowSums("second")).digest());
  CHECK(structure != structureOf(rowSums("first", 1)));
  CHECK(structure != structureOf(rowSums("first", -0.0)));
  CHECK(structure != structureOf(rowSums("first", 0, Space::Registers)));
  Kernel serial = rowSums("first");
  std::get<For>(serial.body[2].kind).kind = LoopKind::Serial;
  CHECK(structure != structureOf(serial));
}

TEST_CASE("the verifier of kernels names what a schedule broke") {
  Kernel kernel = rowSums("sums");
  REQUIRE_NOTHROW(verify(kernel));
  Store &result = std::get<Write>(std::get<If>(kernel.body[3].kind).then[0].kind).stores[0];

  std::string expected;
  SECTION("a use before the declaration") {
    std::swap(kernel.body[1], kernel.body[2]);
    expected = "is not declared here";
  }
  SECTION("a counter outside its loop") {
    result.offset = std::get<For>(kernel.body[2].kind).axis;
    expected = "is not declared here";
  }
  SECTION("a store to an input") {
    result.buffer = kernel.inputs[0];
    expected = "is an input, but is written";
  }
  SECTION("a store of another type") {
    result.value = cast(DType::Int32, result.value);
    expected = "is stored with the wrong types";
  }
  SECTION("an unknown buffer") {
    kernel.locals.clear();
    expected = "is neither a parameter nor a local";
  }
  SECTION("an unknown size") {
    result.offset = symbol("m", {0, 9});
    expected = "m is not an argument";
  }
  CHECK_THROWS_WITH(verify(kernel), ContainsSubstring(expected));
}
