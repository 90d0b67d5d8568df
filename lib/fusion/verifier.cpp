#include "fusion/verifier.h"

#include "ir/expr/emptiness.h"
#include "ir/expr/rewrite.h"
#include "support/error.h"

#include <algorithm>

namespace modelc {
namespace {

void expect(bool holds, std::string_view subject, std::string_view problem) {
  if (!holds)
    throw internalError(fmt::format("invalid fused program: '{}' {}", subject, problem));
}

class Verifier {
public:
  explicit Verifier(const FusedProgram &program)
      : inputs(program.inputs.begin(), program.inputs.end()) {
    for (const InPlaceState &state : program.states)
      written.insert(inputs.extract(state.storage));
    check(program.nodes);
    for (const Value &output : program.outputs)
      expect(isAvailable(output), output.name(), "is an output that nothing writes");
  }

  void operator()(const FusedKernel &kernel) {
    invariant(!kernel.origins.empty(), "invalid fused program: a kernel has no origin");
    invariant(!kernel.stores().empty(), "invalid fused program: a kernel stores nothing");
    std::visit(*this, kernel.work);
  }

  void operator()(const FusedControl &control) {
    const auto *loop = control.node.as<Loop>();
    if (!loop) {
      for (const Value &input : control.node.inputs)
        read(input);
    } else {
      for (const Loop::State &state : loop->states) {
        read(state.initial);
        written.insert(state.current);
      }
      check(control.body);
      for (const Loop::State &state : loop->states)
        read(state.next);
      for (const Loop::Stack &stack : loop->stacks)
        read(stack.slice);
    }
    written.insert(control.node.outputs.begin(), control.node.outputs.end());
  }

  void operator()(const Loops &loops) {
    invariant(!loops.isSerial || loops.reductions.size() <= 1,
              "invalid fused program: serial loops have several reductions");
    Exprs bound = loops.axes;
    for (const Reduction &reduction : loops.reductions) {
      for (const Accumulator &accumulator : reduction)
        check({accumulator.initial}, bound);
      for (const Accumulator &accumulator : reduction)
        bound.push_back(accumulator.variable);
      for (const auto &[variable, initial, next] : reduction) {
        expect(initial.dtype() == variable.dtype() && next.dtype() == variable.dtype(),
               variable.name(), "changes its type");
        check({next}, concat(bound, loops.reduced));
      }
    }
    check(expressionsOf(loops.stores), bound);
    check(expressionsOf(loops.innerStores), concat(bound, loops.reduced));
    write(loops.allStores());
  }

  void operator()(const Product &product) {
    const std::string &name = product.origin.name;
    expect(product.lhs.dtype() == product.rhs.dtype(), name, "multiplies different types");
    expect(product.precision == Precision::Fp32 || product.lhs.dtype() == DType::Float32, name,
           "has a reduced precision, but is not of float32");
    if (const auto &im2col = product.im2col)
      expect(product.axes.size() == im2col->windows.size() + 3 &&
                 product.reduced.size() == im2col->windows.size() + 1,
             name, "lacks the axes of a convolution");
    check({product.lhs, product.rhs}, concat(product.axes, product.reduced));
    check(expressionsOf(product.epilogue), concat(product.axes, {product.sum()}));
    write(product.epilogue);
  }

  void operator()(const Trees &trees) {
    check({trees.ensemble.features.value}, trees.ensemble.features.axes);
    check(expressionsOf(trees.epilogue), concat(trees.axes, {trees.total()}));
    write(trees.epilogue);
  }

  void operator()(const Attention &attention) {
    expect(attention.scores.epilogue.size() == 1 && attention.softmax.stores.empty() &&
               attention.softmax.innerStores.size() == 1,
           attention.output.origin.name, "has a part that stores more than the next one reads");
    (*this)(attention.scores);
    (*this)(attention.softmax);
    (*this)(attention.output);
    written.erase(attention.scoreTensor());
    written.erase(attention.probabilities());
  }

  void operator()(const Siblings &siblings) {
    for (const Product &product : siblings.products) {
      expect(product.lhs == siblings.products.front().lhs, product.origin.name,
             "has other rows than its siblings");
      (*this)(product);
    }
  }

  void operator()(const Chain &chain) {
    expect(chain.producer.epilogue.size() == 1, chain.producer.origin.name,
           "stores more than the depthwise convolution reads");
    (*this)(chain.producer);
    (*this)(chain.depthwise);
    written.erase(chain.intermediate());
  }

  void operator()(const Sequence &sequence) {
    invariant(!sequence.main.empty(), "invalid fused program: a sequence has no main part");
    std::ranges::for_each(sequence.parts(), std::ref(*this));
    for (const FusedKernel &part : sequence.prologue)
      for (const Value &result : part.writes())
        written.erase(result);
  }

private:
  bool isAvailable(const Value &value) const {
    return value.constant() || value.isToken() || inputs.contains(value) ||
           written.contains(value) || isAlwaysEmpty(value);
  }

  void read(const Value &value) const {
    expect(isAvailable(value), value.name(), "is read before it is written");
  }

  void write(const Stores &stores) {
    for (const auto &[buffer, offset, value, predicate] : stores) {
      expect(!buffer.constant() && !inputs.contains(buffer), buffer.name(), "may not be written");
      expect(offset.dtype() == DType::Index && value.dtype() == buffer.dtype() &&
                 predicate.dtype() == DType::Bool,
             buffer.name(), "is stored with the wrong types");
      written.insert(buffer);
    }
  }

  void check(const FusedNodes &nodes) {
    for (const FusedNode &node : nodes)
      std::visit(*this, node);
  }

  void check(const Exprs &expressions, const Exprs &bound) const {
    for (const Expr &load : collect(expressions, Op::Load)) {
      read(load.source());
      expect(indicesOf(load).size() == 1, load.source().name(), "is not loaded at an offset");
    }
    for (const Expr &variable : collect(expressions, Op::Variable))
      expect(std::ranges::contains(bound, variable), variable.name(), "is not bound");
  }

  std::unordered_set<Value> inputs;
  std::unordered_set<Value> written;
};

} // namespace

void verify(const FusedProgram &program) {
  if (program.isFused)
    Verifier{program};
}

} // namespace modelc
