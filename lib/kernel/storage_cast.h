// Conversions of the types that have no arithmetic of their own, such as float8.
#pragma once

#include "ir/expr/expr.h"

namespace modelc {

/// Spells out a conversion between a storage-only type and its arithmetic type, so that emitters
/// can treat the former as plain bits. Returns any other expression as it is.
Expr lowerStorageCast(const Expr &e);

inline bool isHalfCast(const Expr &e) {
  return e.op() == Op::Cast && (isHalf(e.dtype()) || isHalf(e.operand(0).dtype()));
}

/// The unsigned integer type that holds an element of a storage-only type.
inline DType plainBits(DType type) { return byteSize(type) == 1 ? DType::UInt8 : DType::UInt16; }

} // namespace modelc
