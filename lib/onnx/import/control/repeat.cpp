#include "onnx/import/control/repeat.h"

#include "onnx/import/control/encoding.h"
#include "onnx/import/control/packed_sequence.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// Each element that a stacked sequence starts with costs a copy of the stack.
constexpr size_t maxLeadingElements = 4;

using Body = std::function<LoopOperands(const Expr &, const Operands &)>;

class Repetition {
public:
  Repetition(OpContext &op, const Operands &initial, const Body &body, std::vector<bool> appended)
      : op(op), initial(initial), body(body), isStacked(std::move(appended)),
        encodings(initial.size()), remarkCount(op.enclosing().section.remarks.size()) {
    isStacked.resize(initial.size());
    for (size_t i = 0; i < initial.size(); ++i) {
      const auto *list = std::get_if<Sequence>(&initial[i]);
      isStacked[i] = isStacked[i] && list && list->elements.size() <= maxLeadingElements;
      encodings[i].include(entering(i));
    }
  }

  /// Nothing if the encodings had to be widened.
  std::optional<LoopOperands> attempt(const Expr &tripCount) {
    isSettled = true;
    Operands states;
    for (size_t i = 0; i < initial.size(); ++i)
      states.push_back(entering(i));
    const Builder::LoopValues last = op.loop(tripCount, encodeAll(op, encodings, states),
                                             std::bind_front(&Repetition::trip, this));
    if (!isSettled)
      return std::nullopt;

    LoopOperands results{decode(last.states)};
    auto stack = last.stacks.begin();
    for (size_t i = 0; i < initial.size(); ++i)
      if (isStacked[i])
        results.states[i] = followedBy(std::get<Sequence>(initial[i]), *stack++);
    results.stacks.assign(stack, last.stacks.end());
    return results;
  }

private:
  /// A sequence that is stacked starts each trip empty.
  Operand entering(size_t state) const { return isStacked[state] ? Sequence{} : initial[state]; }

  Operands decode(const Values &tensors) const {
    return decodeAll(encodings, tensors, describe(op.source()));
  }

  Builder::LoopValues trip(const Expr &iteration, const Values &tensors) {
    op.enclosing().section.remarks.resize(remarkCount);
    LoopOperands next = body(iteration, decode(tensors));
    const InnerSymbols inner(op.nodesSoFar(), iteration);

    Values appended;
    for (size_t i = 0; i < initial.size(); ++i) {
      Operand &state = next.states[i];
      if (!isStacked[i])
        isSettled &= !encodings[i].include(state, inner);
      else if (isStackable(state, inner))
        appended.push_back(std::get<Sequence>(std::exchange(state, Sequence{})).elements[0]);
      else
        carry(i);
    }
    if (!isSettled)
      return {tensors};
    return {encodeAll(op, encodings, next.states), concat(appended, next.stacks), next.goesOn};
  }

  static bool isStackable(const Operand &state, const InnerSymbols &inner) {
    const auto *list = std::get_if<Sequence>(&state);
    return list && list->elements.size() == 1 && !inner.occurIn(list->elements[0].shape());
  }

  void carry(size_t state) {
    isStacked[state] = false;
    isSettled = false;
    encodings[state] = {};
    encodings[state].include(initial[state]);
  }

  PackedSequence followedBy(const Sequence &leading, const Value &stack) {
    PackedSequence all = slicesOf(stack);
    for (const Value &element : leading.elements | std::views::reverse)
      all = withElement(op, all, 0, element);
    return all;
  }

  OpContext &op;
  const Operands &initial;
  const Body &body;
  std::vector<bool> isStacked;
  std::vector<Encoding> encodings;
  size_t remarkCount;
  bool isSettled = true;
};

} // namespace

LoopOperands repeat(OpContext &op, const Expr &tripCount, const Operands &initialStates,
                    const Body &body, std::vector<bool> isAppendedTo) {
  Repetition repetition(op, initialStates, body, std::move(isAppendedTo));
  const std::vector<Node> before = op.nodesSoFar();
  for (;; op.revertTo(before))
    if (std::optional<LoopOperands> results = repetition.attempt(tripCount))
      return *results;
}

} // namespace modelc
