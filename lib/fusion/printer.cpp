#include "fusion/printer.h"

#include "ir/expr/expr_printer.h"
#include "ir/expr/product_operand.h"
#include "ir/graph/printer.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

std::string signature(const Values &written, const Origins &origins, const Values &read) {
  const auto namesOf = [](const Values &values) {
    std::vector<std::string_view> names;
    for (const Value &value : values)
      if (!value.isToken() && !std::ranges::contains(names, value.name()))
        names.emplace_back(value.name());
    return fmt::format("{}", fmt::join(names, ", "));
  };
  return fmt::format("{} = {}({})", namesOf(written),
                     fmt::join(origins | std::views::transform(&Origin::opType), "+"),
                     namesOf(read));
}

/// "(i0 < 5, i1 < n)".
std::string rangesOf(const Exprs &axes) {
  std::vector<std::string> ranges;
  for (const Expr &axis : axes)
    ranges.push_back(fmt::format("{} < {}", axis.name(), exactText(axis.extent())));
  return fmt::format("({})", fmt::join(ranges, ", "));
}

class Printer {
public:
  explicit Printer(bool showsWork) : showsWork(showsWork) {}

  void print(const FusedNodes &nodes) {
    for (const FusedNode &node : nodes)
      std::visit(*this, node);
  }

  /// Those that are not row-major, in order of definition.
  void printLayouts(const std::vector<Node> &primitives, const Layouts &layouts) {
    for (const Node &node : primitives) {
      for (const Value &value : node.outputs)
        if (const AxisOrder order = layouts.of(value); !std::ranges::is_sorted(order))
          line(fmt::format("layout {}: {}", value.name(), order));
      if (const std::vector<Node> *body = bodyOf(node))
        printLayouts(*body, layouts);
    }
  }

  void line(std::string_view content) {
    text += fmt::format("{:{}}{}\n", "", 2 * depth, printable(content));
  }

  void operator()(const FusedControl &control) {
    const Node &node = control.node;
    line(fmt::format("{} {}", operationName(node),
                     signature(node.outputs, node.origins, node.inputs)));
    indented([&] { print(control.body); });
  }

  void operator()(const FusedKernel &kernel) {
    line(fmt::format("kernel {}{}", signature(kernel.writes(), kernel.origins, kernel.reads()),
                     kernel.label.empty() ? "" : " as " + kernel.label));
    if (showsWork)
      indented([&] { std::visit(*this, kernel.work); });
  }

  void operator()(const Loops &loops) {
    const std::string inner = rangesOf(loops.reduced);
    line(fmt::format("{}loops {}", loops.isSerial ? "serial " : "", rangesOf(loops.axes)));
    indented([&] {
      for (const Reduction &reduction : loops.reductions) {
        line("reduce " + inner);
        indented([&] {
          for (const auto &[variable, initial, next] : reduction)
            line(fmt::format("{} = {}, from {}", variable.name(), exactText(next),
                             exactText(initial)));
        });
      }
      print(loops.stores);
      if (!loops.innerStores.empty())
        line("for " + inner);
      indented([&] { print(loops.innerStores); });
    });
  }

  void operator()(const Product &product) {
    line(fmt::format("{} {} over {} in {}", product.im2col ? "convolution" : "product",
                     rangesOf(product.axes), rangesOf(product.reduced),
                     product.precision == Precision::Fp32 ? toString(product.lhs.dtype())
                                                          : toString(product.precision)));
    const Expr k = product.reduced.empty() ? Expr() : product.reduced.back();
    indented([&] {
      for (const auto &[side, e] : {std::pair("lhs", product.lhs), std::pair("rhs", product.rhs)})
        line(fmt::format("{} ({}) = {}", side, describe(analyzeOperand(e), k), exactText(e)));
      print(product.epilogue);
    });
  }

  void operator()(const Trees &trees) {
    line(fmt::format("trees {} of {}", rangesOf(trees.axes), toString(*trees.ensemble.forest)));
    indented([&] {
      line("feature = " + exactText(trees.ensemble.features.value));
      print(trees.epilogue);
    });
  }

  void operator()(const Attention &attention) {
    line("attention");
    indented([&] {
      (*this)(attention.scores);
      (*this)(attention.softmax);
      (*this)(attention.output);
    });
  }

  void operator()(const Siblings &siblings) {
    for (const Product &product : siblings.products)
      (*this)(product);
  }

  void operator()(const Chain &chain) {
    line("chain");
    indented([&] {
      (*this)(chain.producer);
      (*this)(chain.depthwise);
    });
  }

  void operator()(const Sequence &sequence) {
    line(fmt::format("one launch if {}", exactText(sequence.isSmall())));
    const auto print = [&](const char *place, const std::vector<FusedKernel> &parts) {
      for (const FusedKernel &part : parts) {
        line(place);
        indented([&] { std::visit(*this, part.work); });
      }
    };
    print("in each block", sequence.prologue);
    print("among the blocks", sequence.main);
    print("in the last block", sequence.tail);
  }

  std::string text;

private:
  void indented(const std::function<void()> &body) {
    ++depth;
    body();
    --depth;
  }

  void print(const Stores &stores) {
    for (const Store &store : stores)
      line(exactText(store));
  }

  bool showsWork;
  int depth = 1;
};

} // namespace

std::string summarize(const FusedProgram &program) {
  Printer printer(false);
  printer.print(program.nodes);
  return printer.text;
}

std::string toString(const FusedProgram &program) {
  Printer printer(true);
  if (!program.isFused)
    printer.text = toString(program.primitives, true);
  printer.print(program.nodes);
  printer.printLayouts(program.primitives, program.layouts);
  for (const auto &[node, text, pass] : program.remarks)
    printer.line(fmt::format("remark {}: node '{}' ({}) {}", pass, node.name, node.opType, text));
  return printer.text;
}

} // namespace modelc
