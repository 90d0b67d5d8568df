// The operations that expressions are made of.
#pragma once

#include <cstdint>
#include <string_view>

namespace modelc {

/// The operations of scalar and vector expressions. All are total: none traps.
enum class Op : uint8_t {
  Constant,
  Symbol,   ///< An Index known when a kernel starts: a dynamic dimension or a loop's iteration.
  Variable, ///< Bound by whatever holds the expression: an axis, an accumulator, a local.
  Load,     ///< (predicate, indices...). Zero, and no access, where the predicate is false.
  Checked,  ///< (predicate, index, extent). Clamps the index, and reports it if it had to.

  Cast, ///< Floats truncate, and saturate at the range of int64 before they wrap to the type.
  Bitcast,
  Select,

  Add, ///< Integers wrap. Index sums and products have any number of operands.
  Sub,
  Mul,
  Div, ///< Integers truncate, Index rounds down; an integer divided by 0 is 0.
  Mod, ///< The remainder that goes with Div; fmod for floats.
  Min, ///< Min and Max return NaN if either operand is NaN.
  Max,
  And,
  Or,
  Xor,
  ShiftLeft, ///< Shifts take their count modulo the width.
  ShiftRight,
  Equal,
  Less,
  LessEqual,
  Not,
  Neg,

  // Functions of floats, named and defined as in C.
  Abs,
  Floor,
  Ceil,
  Round, ///< Ties to even.
  Sqrt,
  Pow,
  Exp,
  Expm1,
  Log,
  Log1p,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,

  // Only kernels use these.
  Fence,      ///< (product): rounds it, so that it is not contracted into an FMA with its user.
  Pack,       ///< A vector of its operands.
  Extract,    ///< (vector, lane). The lane is a constant once a kernel is built.
  Dot,        ///< (sums, group, groups): one DotInstruction; see dot().
  ShuffleXor, ///< (value, constant mask): the value in the GPU thread whose number differs by mask.
};

constexpr bool isComparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }
constexpr bool isMathFunction(Op op) { return op >= Op::Abs && op <= Op::Atanh; }

/// C's operator where C has one, else the name of the function (for doubles, if C has it).
std::string_view spelling(Op op);

} // namespace modelc
