#include "onnx/ops/ml/lookup.h"

#include "ir/expr/tables.h"
#include "ir/tensor/string_tensor.h"
#include "onnx/ops/ml/attributes.h"
#include "onnx/ops/standard/search.h"
#include "onnx/ops/standard/strings.h"
#include "support/text.h"

#include <ranges>

namespace modelc {
namespace {

/// Up to this many keys are compared one by one, which takes no loads and works on vectors.
constexpr size_t mostKeysCompared = 16;
/// Those of the hash FNV-1a.
constexpr uint64_t hashBasis = 0xcbf29ce484222325, hashPrime = 0x100000001b3;

/// By an int64 that stands for each key: its position.
using Codes = std::map<int64_t, int64_t>;

Expr integer(int64_t value) { return constant(DType::Int64, Scalar::ofInteger(value)); }

/// The position that goes with each code, or else `absent`.
Value search(OpContext &op, const Shape &shape, const Builder::Element &codeAt, const Codes &codes,
             int64_t absent) {
  if (codes.size() <= mostKeysCompared)
    return op.map(shape, [&](const Indices &at) {
      Expr found = integer(absent);
      for (const auto &[code, position] : codes)
        found = select(equal(codeAt(at), integer(code)), integer(position), found);
      return found;
    });

  const int64_t count = std::ssize(codes);
  const Value sorted = integerTable(op.source().name + ".codes", DType::Int64,
                                    codes | std::views::keys | std::ranges::to<Ints>());
  const Value positions = integerTable(op.source().name + ".positions", DType::Int64,
                                       codes | std::views::values | std::ranges::to<Ints>());
  return op.map(shape, [&](const Indices &at) {
    // A binary search without branches, short enough to spell out.
    Expr place = 0;
    for (int64_t left = count; left > 1; left -= left / 2)
      place = select(sorted({place + left / 2}) <= codeAt(at), place + left / 2, place);
    return select(equal(sorted({place}), codeAt(at)), positions({place}), absent);
  });
}

/// Equal for equal numbers, and for all NaNs.
Expr codeOf(const Expr &x) {
  if (!isFloat(x.dtype()))
    return cast(DType::Int64, x);
  const Expr bits = bitcast(x.dtype() == DType::Float32 ? DType::Int32 : DType::Int64, x);
  return cast(DType::Int64, select(isNaN(x), -1, select(equal(x, 0), 0, bits)));
}

Value positionsOfNumbers(OpContext &op, const Value &x, const Tensor &keys) {
  Codes codes;
  for (int64_t i = 0; i < keys.size(); ++i)
    codes[codeOf(constant(keys.dtype(), keys.at(i))).scalar().integer()] = i;
  return search(
      op, x.shape(), [&](const Indices &at) { return codeOf(x(at)); }, codes, keys.size());
}

/// Nothing if two different strings have the same hash from this start.
std::optional<Codes> hashesOf(const Strings &strings, uint64_t start) {
  Codes codes;
  for (const auto [position, text] : std::views::enumerate(strings)) {
    uint64_t hash = start;
    for (const unsigned char byte : text)
      hash = (hash ^ byte) * hashPrime;
    int64_t &entry = codes.try_emplace(static_cast<int64_t>(hash), position).first->second;
    if (strings[entry] != text)
      return std::nullopt;
    entry = position;
  }
  return codes;
}

/// The hash names the one key that a string may be, and their bytes then decide.
Value positionsOfStrings(OpContext &op, const StringTensor &x, const Tensor &keys) {
  const Strings strings = unpackStrings(keys);
  uint64_t start = hashBasis;
  std::optional<Codes> codes;
  while (!(codes = hashesOf(strings, start)))
    start = (start * hashPrime) + 1;

  const Value hashes = op.reduce(x.shape(), {x.width()}, [&](const Indices &at, const Indices &i) {
    const Expr hash = variable("hash", DType::Int64);
    const Expr byte = cast(DType::Int64, x.bytes(concat(at, i)));
    return std::vector{
        Accumulator{hash, integer(static_cast<int64_t>(start)),
                    select(equal(byte, 0), hash, (hash ^ byte) * integer(hashPrime))}};
  })[0];
  const int64_t absent = lengthOf(keys);
  const Value candidates = search(op, x.shape(), hashes, *codes, absent);
  const StringTensor table{Value(op.source().name + ".keys", keys)};
  const Value differ = stringsDiffer(op, x.shape(), x, table, [&](const Indices &at) {
    return std::pair(at, Indices{positionIn(candidates(at), absent)});
  });
  return op.map(x.shape(), [&](const Indices &at) {
    return select(equal(differ(at), 0), candidates(at), absent);
  });
}

} // namespace

Value positionsIn(OpContext &op, const Operand &x, const Tensor &keys) {
  const std::string_view given = isStrings(x) ? "string" : toString(tensorOf(x).dtype());
  const std::string_view wanted = elementTypeName(keys);
  op.require(given == wanted, "'{}' is of type {}, but the attributes' keys are of type {}",
             printable(op.source().inputs[0]), given, wanted);
  return isStrings(x) ? positionsOfStrings(op, std::get<StringTensor>(x), keys)
                      : positionsOfNumbers(op, tensorOf(x), keys);
}

} // namespace modelc
