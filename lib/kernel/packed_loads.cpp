#include "kernel/packed_loads.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"

#include <algorithm>

namespace modelc {
namespace {

bool isStoredPacked(const Value &tensor) { return tensor.constant() && isSubByte(tensor.dtype()); }

} // namespace

Value PackedLoads::bytesOf(const Value &tensor) {
  if (!isStoredPacked(tensor))
    return tensor;
  if (!bytes.contains(tensor))
    bytes.try_emplace(tensor, tensor.name(), tensor.constant()->packedBytes());
  return bytes.at(tensor);
}

Expr PackedLoads::lower(const Expr &e) {
  return rewriteLoads(
      e, [&](const Expr &load) { return isStoredPacked(load.source()) ? lowerLoad(load) : load; });
}

Expr PackedLoads::lowerLoad(const Expr &load) {
  const Value source = bytesOf(load.source());
  const Expr &offset = offsetOf(load), &predicate = predicateOf(load);
  const int64_t bits = bitWidth(load.dtype());
  const int perByte = static_cast<int>(8 / bits), lanes = load.lanes();
  const bool takesWholeBytes =
      lanes % perByte == 0 && predicate.lanes() == 1 && provablyDivisible(offset, perByte);

  Exprs holders, shifts;
  for (int lane = 0; lane < lanes; ++lane) {
    holders.push_back(
        takesWholeBytes
            ? extract(source.at(offset / perByte, lanes / perByte, predicate), lane / perByte)
            : source.at((offset + lane) / perByte, 1, extract(predicate, lane)));
    shifts.push_back(cast(DType::UInt8, (offset + lane) % perByte * bits));
  }
  const auto field = [&](const Expr &holder, const Expr &shift) {
    return bitcast(load.dtype(), (holder >> shift) & ((1 << bits) - 1));
  };
  if (style == VectorStyle::Simd)
    return field(pack(holders), pack(shifts));
  std::ranges::transform(holders, shifts, holders.begin(), field);
  return pack(holders);
}

} // namespace modelc
