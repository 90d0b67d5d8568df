// TfIdfVectorizer, on integers.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"

#include <algorithm>

namespace modelc {
namespace {

Value tableOf(const std::string &name, const Ints &entries) {
  return {name, Tensor::ofIntegers(DType::Int64, {std::ssize(entries)}, entries)};
}

/// The n-grams of one length in the pool, and the column of the result that each counts towards.
struct Grams {
  int64_t length;
  Value letters, columns;
};

std::vector<Grams> gramsOf(OpContext &op) {
  op.require(!op.findAttr<Strings>("pool_strings"), "strings are unsupported");
  const auto pool = op.attr<Ints>("pool_int64s"), columns = op.attr<Ints>("ngram_indexes");
  const Ints starts = concat(op.attr<Ints>("ngram_counts"), {std::ssize(pool)});
  op.require(starts[0] >= 0 && std::ranges::is_sorted(starts),
             "ngram_counts does not fit the pool");
  std::vector<Grams> wanted;
  for (int64_t length = 1, seen = 0; length < std::ssize(starts); ++length) {
    const Ints letters(pool.begin() + starts[length - 1], pool.begin() + starts[length]);
    const int64_t count = std::ssize(letters) / length;
    op.require(seen + count <= std::ssize(columns), "ngram_indexes lacks some of the n-grams");
    if (count > 0 && length >= op.attr<int64_t>("min_gram_length") &&
        length <= op.attr<int64_t>("max_gram_length"))
      wanted.push_back(
          {length, tableOf("pool", letters),
           tableOf("columns", {columns.begin() + seen, columns.begin() + seen + count})});
    seen += count;
  }
  return wanted;
}

/// Adds to `counts` how often each n-gram occurs in each row of the input.
Value addOccurrences(OpContext &op, const Value &counts, const Grams &grams) {
  const Value x = op.input(0);
  const Expr width = x.shape().back();
  const Expr skips =
      grams.length == 1 ? 1 : clamp(op.attr<int64_t>("max_skip_count"), 0, width) + 1;
  const Shape rows = take(x.shape(), x.rank() - 1);
  const auto matches = [&](const Indices &at, const Indices &step) {
    Expr all = true;
    for (int64_t i = 0; i < grams.length; ++i) {
      const Expr place = step[1] + i * (step[0] + 1);
      const Expr letter = cast(DType::Int64, x(replaced(at, rows.size(), place)));
      all = all & guarded(place < width,
                          equal(letter, grams.letters({at.back() * grams.length + i})), false);
    }
    return cast(DType::Float32, all);
  };
  const Value found =
      op.reduce(Op::Add, concat(rows, grams.columns.shape()), {skips, width}, matches);
  return op.scatter(counts, rows, grams.columns.shape(), Op::Add,
                    [&](const Indices &row, const Indices &gram) {
                      return Builder::Update{concat(row, {cast(DType::Index, grams.columns(gram))}),
                                             found(concat(row, gram))};
                    });
}

Value importTfIdfVectorizer(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 1);
  const std::string mode = op.choice("mode", {"TF", "IDF", "TFIDF"});
  const auto columns = op.attr<Ints>("ngram_indexes");
  op.require(!columns.empty() && std::ranges::min(columns) >= 0 &&
                 std::ranges::max(columns) < INT32_MAX,
             "ngram_indexes must list columns of the result");
  const int64_t width = std::ranges::max(columns) + 1;
  const Shape shape = replaced(x.shape(), x.rank() - 1, width);
  Value counts = op.map(shape, [](const Indices &) { return cast(DType::Float32, 0); });
  for (const Grams &grams : gramsOf(op))
    counts = addOccurrences(op, counts, grams);
  if (mode == "TF")
    return counts;

  const Reals given = op.findAttr<Reals>("weights").value_or(Reals{});
  op.require(given.empty() || std::ssize(given) >= width, "it needs {} weights", width);
  const Value weights("weights", Tensor::ofReals(DType::Float32, {std::ssize(given)}, given));
  return op.map(shape, [&](const Indices &at) {
    return (mode == "IDF" ? min(counts(at), 1) : counts(at)) *
           (given.empty() ? 1.0 : weights({at.back()}));
  });
}

} // namespace

Operators ngramOperators() { return {{"TfIdfVectorizer", importTfIdfVectorizer}}; }

} // namespace modelc
