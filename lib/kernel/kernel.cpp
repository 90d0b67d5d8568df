#include "kernel/kernel.h"

#include "fusion/passes/skip_empty_work.h"
#include "ir/expr/expr_printer.h"
#include "support/overloaded.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace modelc {
namespace {

/// Also tells apart literals of different types and checks of different number.
std::string identifyingText(const Expr &e, const ExprNames &sizes) {
  std::string details;
  visit({e}, [&](const Expr &part) {
    if (part.op() == Op::Checked)
      details += " check " + part.name();
    else if (part.isConstant() && isFloat(part.dtype()))
      details += fmt::format(" {:x}", part.scalar().integer());
  });
  return exactText(e, sizes) + (details.empty() ? "" : fmt::format(" {{{} }}", details));
}

void print(std::string &text, const Block &block, int depth, const ExprNames &sizes) {
  const auto textOf = [&](const Expr &e) { return identifyingText(e, sizes); };
  const auto line = [&](const std::string &content) {
    text += fmt::format("{:{}}{}\n", "", 2 * depth, content);
  };
  const Overloaded printer{
      [&](const Declare &s) {
        line(fmt::format("{} {} = {}", s.variable.dtype(), s.variable.name(), textOf(s.value)));
      },
      [&](const Assign &s) {
        std::vector<std::string> variables(s.values.size()), values(s.values.size());
        std::ranges::transform(s.variables, variables.begin(), &Expr::name);
        std::ranges::transform(s.values, values.begin(), textOf);
        line(fmt::format("{} = {}", fmt::join(variables, ", "), fmt::join(values, ", ")));
      },
      [&](const Write &s) {
        for (const auto &[buffer, offset, value, predicate] : s.stores)
          line(fmt::format("{}[{}] = {}{}", buffer.name(), textOf(offset), textOf(value),
                           predicate.is(1) ? "" : " if " + textOf(predicate)));
      },
      [&](const For &s) {
        line(fmt::format("{} {} < {}", s.kind == LoopKind::Serial ? "for" : "unrolled",
                         s.axis.name(), textOf(s.axis.extent())));
        print(text, s.body, depth + 1, sizes);
      },
      [&](const If &s) {
        line("if " + textOf(s.condition));
        print(text, s.then, depth + 1, sizes);
        if (!s.otherwise.empty())
          line("else");
        print(text, s.otherwise, depth + 1, sizes);
      },
      [&](const Barrier &) { line("barrier"); },
      [&](const Intrinsic &s) {
        std::vector<std::string> parts;
        parts.reserve(s.addresses.size() + s.arguments.size());
        for (const Address &address : s.addresses)
          parts.push_back(fmt::format("&{}[{}]", address.buffer.name(), textOf(address.offset)));
        std::ranges::transform(s.arguments, std::back_inserter(parts), textOf);
        line(fmt::format("{}{}({})", s.result.defined() ? s.result.name() + " = " : "", s.function,
                         fmt::join(parts, ", ")));
      },
      [&](const Verbatim &s) { line(s.text); },
      [&](const Prefetch &s) {
        line(fmt::format("prefetch {}[{}]", s.buffer.name(), textOf(s.offset)));
      }};
  for (const Statement &statement : block)
    std::visit(printer, statement.kind);
}

Values unionOf(const std::vector<Variant> &variants, Values Variant::*list) {
  Values values;
  for (const Variant &variant : variants)
    for (const Value &value : variant.*list)
      if (!std::ranges::contains(values, value))
        values.push_back(value);
  return values;
}

} // namespace

Expr Kernel::scratchBytes() const {
  Expr total = 0;
  for (const auto &[value, space] : locals)
    if (space == LocalBuffer::Space::Scratch)
      total = total + roundUp(value.bytes(), scratchAlignment);
  if (total.isConstant())
    return total;
  // Scratch is sized when a run starts. A kernel with nothing to write does not run.
  Exprs gates = symbolsThatEmpty(outputs);
  std::erase_if(gates, [](const Expr &symbol) { return symbol.isMeasured(); });
  return zeroIfAny(gates, total);
}

bool Kernel::hasCounters() const {
  return std::ranges::contains(locals, LocalBuffer::Space::Counters, &LocalBuffer::space);
}

Values Call::inputs() const { return unionOf(variants, &Variant::inputs); }
Values Call::outputs() const { return unionOf(variants, &Variant::outputs); }

void changeBlock(Block &block, const std::function<Expr(const Expr &)> &change,
                 const std::function<Value(const Value &)> &changeBuffer) {
  const auto changeRead = [&](Value &buffer, Expr &offset) {
    // Unlike a single element of a constant, a vector is never folded away.
    const Expr load = change(buffer.at(offset, 2));
    buffer = load.source();
    offset = offsetOf(load);
  };
  const Overloaded changer{
      [&](Declare &s) { s.value = change(s.value); },
      [&](Assign &s) { std::ranges::transform(s.values, s.values.begin(), change); },
      [&](Write &s) {
        for (Store &store : s.stores) {
          store = store.changed(change);
          store.buffer = changeBuffer(store.buffer);
        }
      },
      [&](For &s) {
        change(s.axis.extent()); // Seen but kept: the extent is part of the axis's identity.
        changeBlock(s.body, change, changeBuffer);
      },
      [&](If &s) {
        s.condition = change(s.condition);
        changeBlock(s.then, change, changeBuffer);
        changeBlock(s.otherwise, change, changeBuffer);
      },
      [](Barrier &) {},
      [](Verbatim &) {},
      [&](Prefetch &s) { changeRead(s.buffer, s.offset); },
      [&](Intrinsic &s) {
        for (Address &address : s.addresses) {
          if (address.isWritten)
            address = {changeBuffer(address.buffer), change(address.offset), true};
          else
            changeRead(address.buffer, address.offset);
        }
        std::ranges::transform(s.arguments, s.arguments.begin(), change);
      }};
  for (Statement &statement : block)
    std::visit(changer, statement.kind);
}

std::string mathFunctionName(Op op, DType type) {
  return fmt::format("{}{}", op == Op::Mod ? "fmod" : spelling(op),
                     type == DType::Float32 ? "f" : "");
}

std::string toString(const Kernel &kernel) {
  std::string text;
  ExprNames sizes;
  for (const Expr &size : kernel.symbols) {
    sizes.emplace_back(size, fmt::format("dim{}", sizes.size()));
    text += fmt::format("{} = {}\n", sizes.back().second, exactText(size));
  }
  const auto declare = [&](std::string_view kind, const Value &buffer) {
    text += fmt::format("{}{}: {}[{}]\n", kind, buffer.name(), buffer.dtype(),
                        exactText(buffer.size(), sizes));
  };
  for (const Values *parameters : {&kernel.inputs, &kernel.outputs})
    for (const Value &parameter : *parameters)
      declare("", parameter);
  for (const auto &[value, space] : kernel.locals)
    declare("local ", value);
  text += fmt::format("{} tasks of {} threads\n", exactText(kernel.task.extent(), sizes),
                      exactText(kernel.thread.extent(), sizes));
  print(text, kernel.body, 1, sizes);
  return text;
}

} // namespace modelc
