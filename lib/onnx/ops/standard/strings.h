// The standard operators on strings, and the reading of strings that other operators share.
#pragma once

#include "onnx/import/operators.h"

namespace modelc {

/// Byte `position` of the string at `at`, which is 0 beyond its width.
Expr byteAt(const StringTensor &strings, const Indices &at, const Expr &position);

/// For each point of `shape`, 1 if a string of `a` differs from one of `b`, and otherwise 0.
Value stringsDiffer(OpContext &op, const Shape &shape, const StringTensor &a, const StringTensor &b,
                    const std::function<std::pair<Indices, Indices>(const Indices &)> &pairAt);

/// The entries of a list, of numbers or strings, at positions that lie within it.
Operand entriesAt(OpContext &op, const Operand &list, const Value &positions);

/// Imports a node that has strings among its operands, if its own importer would not know them.
std::optional<Operands> importOnStrings(OpContext &op);

} // namespace modelc
