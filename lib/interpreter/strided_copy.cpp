#include "interpreter/strided_copy.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace modelc {
namespace {

/// The last axes are tabulated, until they have this many points or would have far more.
constexpr int64_t shortestRun = 256;
constexpr int64_t longestRun = 1 << 16;

/// A linear function of the axes, as its value at the start of a run plus a table along the run.
struct Linear {
  int64_t base = 0;
  Extents strides;
  std::vector<int64_t> along{0};
  int64_t leastAlong = 0;

  int64_t startOf(int64_t run, const Extents &extents) const {
    int64_t value = base;
    for (size_t i = extents.size(); i-- > 0; run /= extents[i])
      value += run % extents[i] * strides[i];
    return value;
  }
};

std::optional<Linear> tabulate(const Expr &index, const Exprs &axes, size_t outerCount) {
  const std::optional<int64_t> base = substitute(index, axes, Exprs(axes.size(), 0)).asInteger();
  if (!base)
    return std::nullopt;
  Linear linear{*base};
  for (const Expr &axis : axes) {
    const std::optional<int64_t> stride = strideOf(index, axis).and_then(&Expr::asInteger);
    if (!stride)
      return std::nullopt;
    if (linear.strides.size() < outerCount) {
      linear.strides.push_back(*stride);
      continue;
    }
    std::vector<int64_t> along;
    for (const int64_t start : linear.along)
      for (int64_t i = 0; i < *axis.extent().asInteger(); ++i)
        along.push_back(start + (i * *stride));
    linear.along = std::move(along);
  }
  linear.leastAlong = std::ranges::min(linear.along);
  return linear;
}

/// Adds the indices that a predicate needs not to be negative. False if it tests anything else.
bool addSlacks(const Expr &predicate, Exprs &slacks) {
  if (predicate.op() == Op::And)
    return addSlacks(predicate.operand(0), slacks) && addSlacks(predicate.operand(1), slacks);
  const bool isStrict = predicate.op() == Op::Less;
  if ((!isStrict && predicate.op() != Op::LessEqual) ||
      predicate.operand(0).dtype() != DType::Index)
    return predicate.is(1);
  slacks.push_back(predicate.operand(1) - predicate.operand(0) - (isStrict ? 1 : 0));
  return true;
}

/// The destination starts as zeros.
template <int64_t bits>
void copyElement(const std::byte *from, int64_t source, std::byte *to, int64_t position) {
  if constexpr (bits >= 8) {
    std::memcpy(to + (position * (bits / 8)), from + (source * (bits / 8)), bits / 8);
  } else {
    const auto at = static_cast<uint64_t>(source * bits),
               place = static_cast<uint64_t>(position * bits);
    to[place / 8] |= ((from[at / 8] >> (at % 8)) & std::byte{(1 << bits) - 1}) << (place % 8);
  }
}

/// `forms` has the offset, and then the slacks.
template <int64_t bits>
void copyRuns(const std::vector<Linear> &forms, const Extents &outer, const std::byte *from,
              std::byte *to) {
  const std::vector<int64_t> &offsets = forms[0].along;
  const int64_t length = std::ssize(offsets), runs = elementCount(outer);
  for (int64_t run = 0; run < runs; ++run) {
    std::vector<std::pair<const Linear *, int64_t>> tested;
    for (const Linear &slack : std::span(forms).subspan(1))
      if (const int64_t start = slack.startOf(run, outer); start + slack.leastAlong < 0)
        tested.emplace_back(&slack, start);
    const int64_t start = forms[0].startOf(run, outer);
    for (int64_t i = 0; i < length; ++i)
      if (std::ranges::all_of(tested,
                              [&](const auto &t) { return t.second + t.first->along[i] >= 0; }))
        copyElement<bits>(from, start + offsets[i], to, (run * length) + i);
  }
}

} // namespace

std::optional<Tensor> evaluateStridedCopy(const Map &map) {
  const Expr &load = map.value;
  const Extents extents = staticExtents(extentsOf(map.axes)).value();
  if (load.op() != Op::Load || indicesOf(load).size() != 1 || elementCount(extents) == 0)
    return std::nullopt;
  Exprs indices{offsetOf(load)};
  if (!addSlacks(predicateOf(load), indices))
    return std::nullopt;

  Extents outer = extents;
  for (int64_t length = 1;
       !outer.empty() && length < shortestRun && length * outer.back() <= longestRun;
       outer.pop_back())
    length *= outer.back();
  std::vector<Linear> forms;
  for (const Expr &index : indices) {
    std::optional<Linear> form = tabulate(index, map.axes, outer.size());
    if (!form)
      return std::nullopt;
    forms.push_back(std::move(*form));
  }

  const DType type = load.dtype();
  const auto copy =
      std::map<int64_t, decltype(&copyRuns<8>)>{{2, copyRuns<2>},   {4, copyRuns<4>},
                                                {8, copyRuns<8>},   {16, copyRuns<16>},
                                                {32, copyRuns<32>}, {64, copyRuns<64>}}
          .at(bitWidth(type));
  Tensor bytes(DType::UInt8, {packedByteCount(type, extents)});
  copy(forms, outer, load.source().constant()->packedBytes().bytes().data(),
       bytes.mutableBytes().data());
  return Tensor::fromPacked(type, extents, bytes);
}

} // namespace modelc
