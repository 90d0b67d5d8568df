#include "fusion/fused_kernel.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/graph/forest.h"
#include "support/overloaded.h"

#include <algorithm>

namespace modelc {
namespace {

Exprs updatesOf(const std::vector<Reduction> &reductions) {
  Exprs expressions;
  for (const Reduction &reduction : reductions)
    for (const Accumulator &accumulator : reduction)
      expressions.insert(expressions.end(), {accumulator.initial, accumulator.next});
  return expressions;
}

void changeStores(Stores &stores, const ExprChange &change) {
  for (Store &store : stores)
    store = store.changed(change);
}

/// Applies a Retyping to each kind of work.
class Retyper {
public:
  explicit Retyper(const Retyping &replacements) : replacements(replacements) {}

  void operator()(Loops &loops) const {
    loops.change(std::bind_front(&Retyper::convertLoads, this));
    convertStores(loops.stores);
    convertStores(loops.innerStores);
  }

  void operator()(Product &product) const {
    product.change(std::bind_front(&Retyper::convertLoads, this));
    convertStores(product.epilogue);
  }

  void operator()(Trees &trees) const {
    trees.change(std::bind_front(&Retyper::convertLoads, this));
    convertStores(trees.epilogue);
  }

  void operator()(Attention &attention) const {
    (*this)(attention.scores);
    (*this)(attention.softmax);
    (*this)(attention.output);
  }

  void operator()(Siblings &siblings) const { std::ranges::for_each(siblings.products, *this); }

  void operator()(Chain &chain) const {
    (*this)(chain.producer);
    (*this)(chain.depthwise);
  }

  void operator()(Sequence &sequence) const {
    for (std::vector<FusedKernel> *list : {&sequence.prologue, &sequence.main, &sequence.tail})
      for (FusedKernel &part : *list)
        part.retype(replacements);
  }

private:
  Expr convertLoads(const Expr &expression) const {
    return rewriteLoads(expression, [&](const Expr &e) {
      const auto found = replacements.find(e.source());
      return found == replacements.end()
                 ? e
                 : cast(e.dtype(), found->second.at(offsetOf(e), 1, predicateOf(e)));
    });
  }

  void convertStores(Stores &stores) const {
    for (Store &store : stores) {
      if (const auto found = replacements.find(store.buffer); found != replacements.end()) {
        store.buffer = found->second;
        store.value = cast(store.buffer.dtype(), store.value);
      }
    }
  }

  const Retyping &replacements;
};

// The structured bindings stop compiling when a field is added, so that none can be forgotten here.

void addWork(StructureBuilder &builder, const Loops &loops) {
  const auto &[axes, reduced, reductions, stores, innerStores, isSerial] = loops;
  builder.addAll(axes, reduced, stores, innerStores, isSerial, std::ssize(reductions));
  for (const Reduction &reduction : reductions) {
    builder.add(std::ssize(reduction));
    for (const auto &[variable, initial, next] : reduction)
      builder.addAll(variable, initial, next);
  }
}

void addWork(StructureBuilder &builder, const Product &product) {
  const auto &[axes, reduced, lhs, rhs, epilogue, im2col, precision, origin] = product;
  builder.addAll(axes, reduced, lhs, rhs, epilogue, precision, im2col.has_value());
  if (!im2col)
    return;
  const auto &[image, windows] = *im2col;
  builder.addAll(image.axes, image.value);
  for (const auto &[stride, dilation, padBefore] : windows)
    builder.addAll(stride, dilation, padBefore);
}

void addWork(StructureBuilder &builder, const Trees &trees) {
  const auto &[axes, ensemble, epilogue] = trees;
  const auto &[features, forest] = ensemble;
  // No other forest has these weights, so they stand for all of it.
  builder.addAll(axes, features.axes, features.value, forest->weights, epilogue);
}

void addWork(StructureBuilder &builder, const Attention &attention) {
  const auto &[scores, softmax, output] = attention;
  addWork(builder, scores);
  addWork(builder, softmax);
  addWork(builder, output);
}

void addWork(StructureBuilder &builder, const Siblings &siblings) {
  const auto &[products] = siblings;
  builder.add(std::ssize(products));
  for (const Product &product : products)
    addWork(builder, product);
}

void addWork(StructureBuilder &builder, const Chain &chain) {
  const auto &[producer, depthwise] = chain;
  addWork(builder, producer);
  addWork(builder, depthwise);
}

void addWork(StructureBuilder &builder, const Sequence &sequence) {
  const auto &[prologue, main, tail, unitDimensions] = sequence;
  builder.addAll(std::ssize(prologue), std::ssize(main), std::ssize(tail), unitDimensions);
  for (const FusedKernel &part : sequence.parts())
    addStructure(builder, part);
}

} // namespace

bool Loops::fillsOneTensor() const {
  return reduced.empty() && innerStores.empty() && stores.size() == 1 &&
         stores[0].predicate.is(1) && stores[0].offset == offsetAlong(axes) &&
         stores[0].buffer.size() == pointCount(axes);
}

Exprs Loops::expressions() const {
  return concat(updatesOf(reductions), expressionsOf(stores), expressionsOf(innerStores));
}

void Loops::change(const ExprChange &change) {
  for (Reduction &reduction : reductions) {
    for (Accumulator &accumulator : reduction) {
      accumulator.initial = change(accumulator.initial);
      accumulator.next = change(accumulator.next);
    }
  }
  changeStores(stores, change);
  changeStores(innerStores, change);
}

Expr Loops::flops() const {
  const int64_t inner = countOperations(concat(updatesOf(reductions), expressionsOf(innerStores)));
  return pointCount(axes) * (pointCount(reduced) * inner + countOperations(expressionsOf(stores)));
}

ConvAxes Product::convAxes() const {
  const size_t rank = im2col.value().windows.size();
  return {.sample = axes.front(),
          .pixels = {axes.begin() + 1, axes.begin() + 1 + rank},
          .group = axes[rank + 1],
          .filter = axes[rank + 2],
          .taps = {reduced.begin(), reduced.begin() + rank},
          .channel = reduced[rank]};
}

Loops Product::asLoops() const {
  return {axes, reduced, {{Accumulator::of(Op::Add, lhs * rhs, sum().name())}}, epilogue};
}

Exprs Product::expressions() const { return concat({lhs, rhs}, expressionsOf(epilogue)); }

void Product::change(const ExprChange &change) {
  lhs = change(lhs);
  rhs = change(rhs);
  changeStores(epilogue, change);
  if (im2col)
    im2col->image.value = change(im2col->image.value);
}

Expr Product::flops() const {
  return pointCount(axes) * (pointCount(reduced) * 2 + countOperations(expressionsOf(epilogue)));
}

void Trees::change(const ExprChange &change) {
  ensemble.features.value = change(ensemble.features.value);
  changeStores(epilogue, change);
}

Exprs Attention::expressions() const {
  return concat(scores.expressions(), softmax.expressions(), output.expressions());
}

void Attention::change(const ExprChange &change) {
  scores.change(change);
  softmax.change(change);
  output.change(change);
}

Stores Siblings::allStores() const {
  Stores stores;
  for (const Product &product : products)
    stores = concat(std::move(stores), product.epilogue);
  return stores;
}

Exprs Siblings::expressions() const {
  Exprs all;
  for (const Product &product : products)
    all = concat(std::move(all), product.expressions());
  return all;
}

void Siblings::change(const ExprChange &change) {
  for (Product &product : products)
    product.change(change);
}

Expr Siblings::flops() const {
  Expr total = 0;
  for (const Product &product : products)
    total = total + product.flops();
  return total;
}

void Chain::change(const ExprChange &change) {
  producer.change(change);
  depthwise.change(change);
}

std::vector<FusedKernel> Sequence::parts() const { return concat(prologue, main, tail); }

Expr Sequence::isSmall() const { return equal(product(unitDimensions), 1); }

Expr Sequence::whenSmall(const Expr &e) const {
  return substitute(e, unitDimensions, Exprs(unitDimensions.size(), 1));
}

Stores Sequence::allStores() const {
  Stores stores;
  for (const FusedKernel &part : parts())
    stores = concat(std::move(stores), part.stores());
  return stores;
}

Exprs Sequence::expressions() const {
  Exprs all;
  for (const FusedKernel &part : parts())
    all = concat(std::move(all), part.expressions());
  return all;
}

void Sequence::change(const ExprChange &change) {
  for (std::vector<FusedKernel> *list : {&prologue, &main, &tail})
    for (FusedKernel &part : *list)
      part.change(change);
}

Expr Sequence::flops() const {
  Expr total = 0;
  for (const FusedKernel &part : parts())
    total = total + part.flops();
  return total;
}

void FusedKernel::change(const ExprChange &change) {
  std::visit([&](auto &part) { part.change(change); }, work);
}

Stores *FusedKernel::epilogue() {
  return std::visit(Overloaded{[](Loops &loops) { return &loops.stores; },
                               [](Product &product) { return &product.epilogue; },
                               [](Trees &trees) { return &trees.epilogue; },
                               [](auto &) -> Stores * { return nullptr; }},
                    work);
}

Stores FusedKernel::stores() const {
  return std::visit([](const auto &part) { return part.allStores(); }, work);
}

Exprs FusedKernel::expressions() const {
  return std::visit([](const auto &part) { return part.expressions(); }, work);
}

Values FusedKernel::reads() const {
  Values values = loadedValues(expressions());
  if (const auto *attention = as<Attention>()) {
    std::erase(values, attention->scoreTensor());
    std::erase(values, attention->probabilities());
  }
  if (const auto *chain = as<Chain>())
    std::erase(values, chain->intermediate());
  return values;
}

Expr FusedKernel::flops() const {
  return std::visit([](const auto &part) { return part.flops(); }, work);
}

bool FusedKernel::isEmpty() const {
  const Overloaded points{
      [](const Loops &loops) {
        return pointCount(loops.stores.empty() ? concat(loops.axes, loops.reduced) : loops.axes);
      },
      [](const Product &product) { return pointCount(product.axes); },
      [](const Attention &attention) { return pointCount(attention.output.axes); },
      [](const Siblings &siblings) { return pointCount(siblings.products.front().axes); },
      [](const Chain &chain) { return pointCount(chain.depthwise.axes); },
      [](const Trees &trees) { return pointCount(trees.axes); },
      [](const Sequence &) { return Expr(1); }};
  return std::visit(points, work).is(0);
}

void FusedKernel::retype(const Retyping &replacements) { std::visit(Retyper(replacements), work); }

void addStructure(StructureBuilder &builder, const FusedKernel &kernel) {
  const auto &[work, origins, label] = kernel;
  builder.addAll(static_cast<int64_t>(work.index()), label);
  std::visit([&](const auto &part) { addWork(builder, part); }, work);
}

Loops loopsFor(const Map &map, const Value &result) {
  return {.axes = map.axes,
          .stores = {{result, flatten(map.axes, extentsOf(map.axes)), map.value}}};
}

int64_t countOperations(const Exprs &expressions) {
  int64_t count = 0;
  visit(expressions, [&](const Expr &e) {
    count += e.op() >= Op::Add && e.op() != Op::Fence && e.dtype() != DType::Index &&
             e.dtype() != DType::Bool;
  });
  return count;
}

} // namespace modelc
