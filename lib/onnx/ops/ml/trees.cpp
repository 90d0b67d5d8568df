// TreeEnsemble, TreeEnsembleRegressor and TreeEnsembleClassifier.
#include "onnx/import/operators.h"
#include "onnx/ops/ml/attributes.h"
#include "onnx/ops/ml/scores.h"
#include "onnx/ops/ml/tally.h"

#include <algorithm>

namespace modelc {
namespace {

/// In the order of TreeEnsemble's numbers for them.
const Strings &aggregates() {
  static const Strings names{"AVERAGE", "SUM", "MIN", "MAX"};
  return names;
}

/// `n_targets`, or as many as the list of that name needs.
int64_t targetCountOf(OpContext &op, std::string_view ids) {
  const std::span<const int64_t> targets = op.list<int64_t>(ids);
  const int64_t last = targets.empty() ? 0 : std::min(std::ranges::max(targets), largestExtent);
  const int64_t count = op.attr("n_targets", last + 1);
  op.require(count > 0 && count <= largestExtent, "it cannot have {} targets", count);
  return count;
}

/// Adds the base values, of which there may be fewer than scores.
Builder::Element withBases(const OpContext &op, const Tally &tally, const Reals &bases,
                           Builder::Element score) {
  if (bases.empty())
    return score;
  const Value table(op.source().name + ".base_values",
                    Tensor::ofReals(tally.dtype(), {std::ssize(bases)}, bases));
  return [=](const Indices &at) {
    return score(at) + guarded(at[1] < table.size(), table({at[1]}), 0);
  };
}

Value regressed(OpContext &op, StatedTrees trees, int64_t targets, const std::string &aggregate,
                PostTransform transform) {
  const Reals bases = realsOf(op, "base_values");
  op.require(bases.empty() || std::ssize(bases) == targets, "it has {} base values, but {} targets",
             bases.size(), targets);
  const size_t divisor = aggregate == "AVERAGE" ? trees.forest.roots.size() : 1;
  const Op combiner = aggregate == "MIN" ? Op::Min : aggregate == "MAX" ? Op::Max : Op::Add;
  const Tally tally(op, std::move(trees), combiner, combiner != Op::Add);
  const auto score = [&](const Indices &at) { return tally.total(at[0], at[1]) / divisor; };
  return postTransformed(op, op.map({tally.rows(), targets}, withBases(op, tally, bases, score)),
                         transform);
}

Value importTreeEnsemble(OpContext &op) {
  const int64_t targets = targetCountOf(op, "leaf_targetids");
  const int64_t aggregate = op.attr("aggregate_function", 1),
                transform = op.attr("post_transform", 0);
  op.require(aggregate >= 0 && aggregate < std::ssize(aggregates()),
             "the attribute 'aggregate_function' cannot be {}", aggregate);
  op.require(transform >= 0 && transform <= std::to_underlying(PostTransform::Probit),
             "the attribute 'post_transform' cannot be {}", transform);
  return op.convert(op.input(0).dtype(),
                    regressed(op, readBranchLists(op, targets), targets, aggregates()[aggregate],
                              static_cast<PostTransform>(transform)));
}

/// For a single target ONNX Runtime takes only a leaf's first vote. skl2onnx relies on that when it
/// numbers a classifier's leaves, and repeats the vote for each class.
void dropRepeatedVotes(StatedTrees &trees) {
  std::ranges::stable_sort(trees.votes, {}, &Vote::leaf);
  const auto repeats = std::ranges::unique(trees.votes, {}, &Vote::leaf);
  trees.votes.erase(repeats.begin(), repeats.end());
}

Value importTreeEnsembleRegressor(OpContext &op) {
  const int64_t targets = targetCountOf(op, "target_ids");
  const std::string aggregate = op.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  StatedTrees trees = readNodeLists(op, "target_", targets);
  if (targets == 1)
    dropRepeatedVotes(trees);
  return op.convert(DType::Float32,
                    regressed(op, std::move(trees), targets, aggregate, postTransformOf(op)));
}

/// ONNX Runtime's rules for two classes, which docs/reference/tables.md spells out.
class TwoClasses {
public:
  TwoClasses(OpContext &op, const Tally &tally, const Reals &bases)
      : op(op), tally(tally), bases(bases) {
    const std::span<const int64_t> ids = op.list<int64_t>("class_ids");
    votesForOneClass = std::ranges::adjacent_find(ids, std::not_equal_to()) == ids.end();
    isProbability =
        votesForOneClass && std::ranges::none_of(realsOf(op, "class_weights"),
                                                 [](double weight) { return weight < 0; });
  }

  Operand winners(const Tensor &labels) const {
    const Value columns = op.map({tally.rows()}, [&](const Indices &at) {
      const auto [first, second] = scoresOf(at[0]);
      const Expr decisive = select(tally.hasVote(at[0], 1), second, first);
      return cast(DType::Int64, decisive > (isProbability ? 0.5 : 0.0));
    });
    return votesForOneClass || labels.holdsStrings() ? labelsAt(op, labels, columns) : columns;
  }

  Value scores(PostTransform transform) const {
    const auto hasOneScore = [&](const Expr &row) {
      return (bases.size() < 2) & !tally.hasVote(row, 1);
    };
    const Value raw = op.map({tally.rows(), 2}, [&](const Indices &at) {
      const auto [first, second] = scoresOf(at[0]);
      return cast(DType::Float32,
                  select(hasOneScore(at[0]), splitScore(first, at[1], isProbability, transform),
                         select(equal(at[1], 0), first, second)));
    });
    Value changed = postTransformed(op, raw, transform);
    if (transformOfSplitScore(transform) == transform)
      return changed;
    return op.map(raw.shape(), [&](const Indices &at) {
      return select(hasOneScore(at[0]), raw(at), changed(at));
    });
  }

private:
  /// That of a class without a vote is 0.
  std::pair<Expr, Expr> scoresOf(const Expr &row) const {
    Expr first = tally.total(row, 0), second = tally.total(row, 1);
    if (bases.size() == 2) {
      second = first + bases[1];
      first = select(tally.hasVote(row, 1), -second, first + bases[0]);
    } else if (bases.size() == 1) {
      first = first + bases[0];
    }
    return {select(tally.hasVote(row, 0), first, 0), select(tally.hasVote(row, 1), second, 0)};
  }

  OpContext &op;
  const Tally &tally;
  const Reals &bases;
  bool votesForOneClass;
  bool isProbability;
};

Operands importTreeEnsembleClassifier(OpContext &op) {
  const Tensor labels = classLabels(op, "classlabels_int64s");
  const int64_t classes = lengthOf(labels);
  const Reals bases = realsOf(op, "base_values");
  op.require(std::ssize(bases) <= classes, "it has {} base values, but {} classes", bases.size(),
             classes);
  const PostTransform transform = postTransformOf(op);
  const Tally tally(op, readNodeLists(op, "class_", classes), Op::Add, true);
  if (classes == 2) {
    const TwoClasses rules(op, tally, bases);
    return {rules.winners(labels), rules.scores(transform)};
  }

  const Shape shape{tally.rows(), classes};
  const Value scores = op.map(shape, withBases(op, tally, bases, [&](const Indices &at) {
                                return tally.total(at[0], at[1]);
                              }));
  // A class with neither a vote nor a base value cannot win.
  const Value eligible = op.map(shape, [&](const Indices &at) {
    return select((at[1] < bases.size()) | tally.hasVote(at[0], at[1]), scores(at), minusInfinity);
  });
  return {labelsAt(op, labels, bestColumns(op, eligible)),
          postTransformed(op, op.convert(DType::Float32, scores), transform)};
}

} // namespace

Operators treeOperators() {
  return {
      {"ai.onnx.ml.TreeEnsemble", importTreeEnsemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", importTreeEnsembleClassifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", importTreeEnsembleRegressor},
  };
}

} // namespace modelc
