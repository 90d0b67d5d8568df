#include "kernel/printer.h"

#include "ir/expr/expr_printer.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <array>

namespace modelc {
namespace {

constexpr std::array spaceNames{"scratch", "shared", "registers", "counters"};

class Printer {
public:
  explicit Printer(const Kernel &kernel) {
    line("kernel {}", kernel.name);
    ++depth;
    for (const Expr &size : kernel.symbols) {
      const std::string name = fmt::format("dim{}", sizes.size());
      line("size {} = {}", name, exactText(size));
      sizes.emplace_back(size, name);
    }
    for (const auto &[size, position] : kernel.loadedSizes) {
      const std::string name = fmt::format("dim{}", sizes.size());
      line("size {} = {}, at {} in the table", name, exactText(size), position);
      sizes.emplace_back(size, name);
    }
    for (const Value &input : kernel.inputs)
      declare("input", input);
    for (const Value &output : kernel.outputs)
      declare("output", output);
    for (const auto &[value, space] : kernel.locals)
      declare(spaceNames[std::to_underlying(space)], value);
    line("parallel task < {}{}", textOf(kernel.task.extent()),
         kernel.thread.extent().is(1) ? "" : ", thread < " + textOf(kernel.thread.extent()));
    print(kernel.body);
  }

  void operator()(const Declare &s) {
    line("{}: {} = {}", s.variable.name(), typeOf(s.variable), textOf(s.value));
  }

  void operator()(const Assign &s) { line("{} = {}", listOf(s.variables), listOf(s.values)); }

  void operator()(const Write &s) {
    for (const Store &store : s.stores)
      line("{}", exactText(store, sizes));
  }

  void operator()(const For &s) {
    line("{} {} < {}", s.kind == LoopKind::Serial ? "for" : "unrolled", s.axis.name(),
         textOf(s.axis.extent()));
    print(s.body);
  }

  void operator()(const If &s) {
    line("if {}", textOf(s.condition));
    print(s.then);
    if (!s.otherwise.empty())
      line("else");
    print(s.otherwise);
  }

  void operator()(const Barrier &) { line("barrier"); }

  void operator()(const Prefetch &s) {
    line("prefetch {}[{}] to L{}", s.buffer.name(), textOf(s.offset), s.level);
  }

  void operator()(const Intrinsic &s) {
    std::vector<std::string> parts;
    parts.reserve(s.addresses.size() + 1);
    for (const Address &address : s.addresses)
      parts.push_back(fmt::format("&{}[{}]", address.buffer.name(), textOf(address.offset)));
    if (!s.arguments.empty())
      parts.push_back(listOf(s.arguments));
    line("{}{}{}({})",
         s.result.defined() ? fmt::format("{}: {} = ", s.result.name(), typeOf(s.result)) : "",
         s.function, s.immediates.empty() ? "" : fmt::format("<{}>", fmt::join(s.immediates, ", ")),
         fmt::join(parts, ", "));
  }

  void operator()(const Verbatim &s) { line("verbatim {}", s.text); }

  std::string text;

private:
  template <class... Args> void line(fmt::format_string<Args...> format, Args &&...args) {
    text.append(2 * depth, ' ');
    text += printable(fmt::format(format, std::forward<Args>(args)...)) + "\n";
  }

  static std::string typeOf(const Expr &e) {
    return fmt::format("{}{}", e.dtype(), e.lanes() > 1 ? fmt::format("x{}", e.lanes()) : "");
  }

  std::string textOf(const Expr &e) const { return exactText(e, sizes); }

  std::string listOf(const Exprs &items) const { return exactList(items, sizes); }

  void declare(std::string_view kind, const Value &buffer) {
    line("{} {}: {}[{}]", kind, buffer.name(), buffer.dtype(), textOf(buffer.size()));
  }

  void print(const Block &block) {
    ++depth;
    for (const Statement &statement : block)
      std::visit(*this, statement.kind);
    --depth;
  }

  ExprNames sizes;
  size_t depth = 0;
};

} // namespace

std::string toString(const Kernel &kernel) { return Printer(kernel).text; }

} // namespace modelc
