// Builder's control flow: loops, branches and measured sizes, which the plan executes, not a
// kernel.
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/graph/builder.h"
#include "support/error.h"
#include "support/text.h"

#include <algorithm>

namespace modelc {
namespace {

void checkSameKind(const Value &a, const Value &b, std::string_view role) {
  if (a.dtype() != b.dtype() || a.rank() != b.rank())
    throw modelError("{} is {} and {}: its type and rank must not vary", role, typeName(a),
                     typeName(b))
        .withNote("if dynamic dimensions or inputs decide which, fix them with --dim or --const");
}

Values tokensIn(const Exprs &expressions) {
  Values tokens;
  for (const Expr &symbol : collect(expressions, Op::Symbol))
    if (symbol.isMeasured())
      tokens.push_back(symbol.source());
  return tokens;
}

/// Whether `e` mentions a symbol of the loop with this token, or one that its body sets.
bool variesByTrip(const Expr &e, const Value &loopToken, const std::vector<Node> &body) {
  return std::ranges::any_of(tokensIn({e}), [&](const Value &token) {
    return token == loopToken || std::ranges::any_of(body, [&](const Node &node) {
             return std::ranges::contains(valuesDefined(node), token);
           });
  });
}

/// What the loop itself reads at the end of a trip.
Values resultsOfBody(const Loop &loop) {
  Values results;
  for (const Loop::State &state : loop.states)
    results.push_back(state.next);
  for (const Loop::Stack &stack : loop.stacks)
    results.push_back(stack.slice);
  for (const auto &symbol : loop.symbols)
    results = concat(std::move(results), tokensIn({symbol.next}));
  return results;
}

} // namespace

Expr Builder::freshSymbol(std::string_view kind, Interval range, const Value &token) {
  return measuredSymbol(fmt::format("{}#{}.{}", kind, origin.position, nameCount++), range, token);
}

Exprs Builder::measure(const Value &x, Interval range) {
  const Value clamped = map(x.shape(), [&](const Indices &at) {
    return clamp(cast(DType::Int64, x(at)), range.min, range.max);
  });
  Exprs results;
  if (const std::optional<Exprs> known = knownElements(clamped)) {
    for (const Expr &element : *known)
      results.push_back(clamp(cast(DType::Index, element), range.min, range.max));
    return results;
  }
  const std::optional<int64_t> count = x.size().asInteger();
  invariant(count.has_value(), "measuring a tensor of dynamic size");
  const Value token = Value::token(freshName());
  for (int64_t i = 0; i < *count; ++i)
    results.push_back(freshSymbol("size", range, token));
  append(Measure{results}, {clamped}, token);
  return results;
}

void Builder::add(Requirement requirement) {
  nodes.push_back({std::move(requirement), {}, {}, {origin}});
}

Builder::LoopValues Builder::loop(const Expr &tripCount, const Values &initialStates,
                                  const LoopBody &body) {
  ChangingAxes changing;
  for (const Value &state : initialStates)
    changing.emplace_back(state.rank(), false);
  while (true)
    if (std::optional<LoopValues> results = tryLoop(tripCount, initialStates, body, changing))
      return *results;
}

std::optional<Builder::LoopValues> Builder::tryLoop(const Expr &tripCount,
                                                    const Values &initialStates,
                                                    const LoopBody &body, ChangingAxes &changing) {
  const Value token = Value::token(freshName());
  const Expr trips = max(tripCount, 0);
  Loop loop{.iteration = freshSymbol("trip", {0, trips.bounds().max}, token), .tripCount = trips};
  LoopValues results;
  for (size_t i = 0; i < initialStates.size(); ++i) {
    Shape shape = initialStates[i].shape();
    for (size_t a = 0; a < shape.size(); ++a)
      if (changing[i][a])
        shape[a] = freshSymbol("size", anyExtent, token);
    results.states.emplace_back(freshName(), initialStates[i].dtype(), shape);
  }

  std::vector<Node> outerNodes = takeNodes();
  const LoopValues trip = body(loop.iteration, results.states);
  bool isSettled = true;
  // Each result is copied, so that none aliases a state of the loop.
  for (size_t i = 0; i < initialStates.size(); ++i) {
    const auto &[initial, current, next] =
        loop.states.emplace_back(initialStates[i], results.states[i], copy(trip.states.at(i)));
    checkSameKind(initial, next, "a value that the loop carries");
    for (size_t a = 0; a < current.rank(); ++a) {
      if (changing[i][a]) {
        loop.symbols.push_back({initial.shape()[a], current.shape()[a], next.shape()[a]});
      } else if (next.shape()[a] != current.shape()[a]) {
        changing[i][a] = true;
        isSettled = false;
      }
    }
  }
  if (!provably(trip.goesOn)) {
    loop.symbols.push_back({1, freshSymbol("more", {0, 1}, token), select(trip.goesOn, 1, 0)});
    loop.keepGoing = equal(loop.symbols.back().current, 1);
  }
  const Expr tripsMade = loop.keepGoing.is(1) ? trips : loop.iteration;
  for (const Value &slice : trip.stacks) {
    Shape shape = slice.shape();
    for (Expr &extent : shape) {
      if (!variesByTrip(extent, token, nodes))
        continue;
      // The stack is used after the loop, where this trip's extent is undefined, so it takes the
      // extent of the last slice.
      const Expr last = freshSymbol("size", {0, std::max<int64_t>(extent.bounds().max, 1)}, token);
      loop.symbols.push_back({0, last, extent});
      if (!provably(trips <= 1))
        add(Requirement{equal(loop.iteration, 0) | equal(last, extent),
                        fmt::format("node '{}' ({}): a scan output changes its shape between trips",
                                    printable(origin.name), origin.opType)});
      extent = last;
    }
    results.stacks.emplace_back(freshName(), slice.dtype(), concat({tripsMade}, shape));
    loop.stacks.push_back({copy(slice), results.stacks.back()});
  }
  loop.body = std::exchange(nodes, std::move(outerNodes));
  if (!isSettled)
    return std::nullopt;
  removeUnusedNodes(loop.body, resultsOfBody(loop));

  Node node{std::move(loop), {}, concat(results.states, results.stacks, {token}), {origin}};
  node.inputs = valuesRead(node);
  nodes.push_back(std::move(node));
  return results;
}

Values Builder::branch(const Expr &condition, const std::function<Values()> &then,
                       const std::function<Values()> &otherwise) {
  if (condition.isConstant())
    return condition.is(1) ? then() : otherwise();
  const auto runIf = [&](const Expr &isTaken, const std::function<Values()> &side) {
    return loop(select(isTaken, 1, 0), {},
                [&](const Expr &, const Values &) { return LoopValues{.stacks = side()}; })
        .stacks;
  };
  const Values first = runIf(condition, then);
  const Values second = runIf(!condition, otherwise);
  if (first.size() != second.size())
    throw modelError("the branches have {} and {} results", first.size(), second.size());

  Values results;
  for (size_t i = 0; i < first.size(); ++i) {
    const auto sliceOf = [](const Value &stack) {
      return Value(stack.name(), stack.dtype(), {stack.shape().begin() + 1, stack.shape().end()});
    };
    checkSameKind(sliceOf(first[i]), sliceOf(second[i]), "a result of the branches");
    Shape shape;
    for (size_t a = 1; a < first[i].rank(); ++a)
      shape.push_back(select(condition, first[i].shape()[a], second[i].shape()[a]));
    results.push_back(map(shape, [&](const Indices &at) {
      return guarded(condition, first[i](concat({0}, at)),
                     predicated(!condition, second[i](concat({0}, at))));
    }));
  }
  return results;
}

} // namespace modelc
