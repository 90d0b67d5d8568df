#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"

#include <catch2/catch_test_macros.hpp>

using namespace modelc;

namespace {

const Expr k = axis("k", 64), column = axis("column", 8);

Expr loadOf(DType type, const Expr &offset) { return Value("t", type, {512}).at(offset); }
Expr asInt32(const Expr &e) { return cast(DType::Int32, e); }

} // namespace

TEST_CASE("a blocked int4 operand is taken apart into its fields") {
  const Expr stored = loadOf(DType::Int4, k * 8 + column), block = k / 32 * 8 + column;
  const Expr zero = asInt32(loadOf(DType::Int4, block)), scale = loadOf(DType::Float32, block);
  const ProductOperand operand =
      analyzeOperand(cast(DType::Float32, asInt32(stored) - zero) * scale);
  CHECK(operand.isQuantized);
  CHECK(operand.stored == stored);
  CHECK(operand.bits() == 4);
  CHECK(operand.zeroPoints == Exprs{zero});
  CHECK(operand.scales == Exprs{scale});
  CHECK(operand.blockSize(k) == 32);
  CHECK(operand.blockSize(column) == 1);
  CHECK(describe(operand, k) == "int4, zero point, scale, blocks of 32");
}

TEST_CASE("an integer operand's range follows from its type and its zero point") {
  const Expr byte = asInt32(loadOf(DType::UInt8, k));
  const ProductOperand centered = analyzeOperand(guarded(k < 60, byte - 3, 0));
  CHECK(centered.isPadded);
  CHECK(centered.range().value().min == -3);
  CHECK(centered.range().value().max == 252);
  CHECK(centered.isCenteredByte());
  CHECK_FALSE(centered.blockSize(k));
  CHECK_FALSE(analyzeOperand(byte - 300).isCenteredByte());
  CHECK_FALSE(analyzeOperand(asInt32(loadOf(DType::Int16, k))).isCenteredByte());
}

TEST_CASE("floats and masks are not quantized") {
  for (const DType type : {DType::Float32, DType::Float16, DType::Bool}) {
    const Expr load = loadOf(type, k);
    const ProductOperand operand = analyzeOperand(cast(DType::Float32, load));
    CHECK(operand.stored == load);
    CHECK_FALSE(operand.isQuantized);
  }
}
