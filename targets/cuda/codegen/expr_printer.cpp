#include "cuda/codegen/expr_printer.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "kernel/storage_cast.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace modelc::cuda {
namespace {

/// Far enough inside int that a sum of such terms cannot overflow halfway.
constexpr int64_t largestNarrowIndex = int64_t{1} << 28;

bool isNarrow(const Expr &index) {
  return index.bounds().min >= -largestNarrowIndex && index.bounds().max <= largestNarrowIndex;
}

std::string literal(const Expr &e) {
  const DType type = e.dtype();
  if (type == DType::Bool)
    return e.is(1) ? "true" : "false";
  if (isStorageOnly(type))
    return literal(bitcast(plainBits(type), e));
  if (type == DType::Index && isNarrow(e))
    return toString(e);
  if (!isFloat(type))
    return fmt::format("({}){:#x}ULL", elementType(type),
                       static_cast<uint64_t>(e.scalar().integer()));
  if (!std::isfinite(e.scalar().real()))
    return fmt::format("bitCast<{}>({})", elementType(type),
                       literal(bitcast(type == DType::Float32 ? DType::UInt32 : DType::UInt64, e)));
  const std::string digits = toString(e);
  return fmt::format("{}{}{}", digits, digits.find_first_of(".e") == std::string::npos ? ".0" : "",
                     type == DType::Float32 ? "f" : "");
}

} // namespace

std::string_view elementType(DType type) {
  if (type == DType::Float32 || type == DType::Float64)
    return type == DType::Float32 ? "float" : "double";
  const bool hasSign = isSigned(type) && !isStorageOnly(type);
  switch (byteSize(type)) {
  case 1:
    return hasSign ? "signed char" : "unsigned char";
  case 2:
    return hasSign ? "short" : "unsigned short";
  case 4:
    return hasSign ? "int" : "unsigned";
  default:
    return hasSign ? "long long" : "unsigned long long";
  }
}

std::string typeOf(const Expr &e) {
  if (e.lanes() > 1)
    return fmt::format("Vec<{}, {}>", elementType(e.dtype()), e.lanes());
  if (e.dtype() == DType::Bool)
    return "bool";
  const bool isInt = e.dtype() == DType::Index && isNarrow(e);
  return std::string(isInt ? "int" : elementType(e.dtype()));
}

ExprPrinter::ExprPrinter(const Kernel &kernel) : kernel(kernel) {
  for (const Expr &size : kernel.symbols)
    arguments.emplace(size, fmt::format("dim{}", arguments.size()));
  for (const auto &[size, position] : kernel.loadedSizes)
    arguments.emplace(size, fmt::format("dim{}", arguments.size()));
}

std::vector<std::string> ExprPrinter::begin(const Exprs &roots) {
  names.clear();
  std::unordered_map<Expr, int> uses;
  Exprs computed;
  const auto countUses = [&](this const auto &self, const Expr &e) -> void {
    if (++uses[e] > 1 || arguments.contains(e))
      return;
    for (const Expr &part : e.operands())
      self(part);
    computed.push_back(e);
  };
  for (const Expr &root : roots)
    countUses(root);

  std::vector<std::string> declarations;
  for (const Expr &e : computed) {
    const bool isAccess = e.op() == Op::Load && !isInRegisters(e.source());
    if (e.operands().empty() || e.op() == Op::Extract || (uses[e] == 1 && !isAccess))
      continue;
    std::string name = fmt::format("v{}", nameCount++);
    declarations.push_back(fmt::format("const {} {} = {};", typeOf(e), name, print(e)));
    names[e] = std::move(name);
  }
  return declarations;
}

bool ExprPrinter::isInRegisters(const Value &buffer) const {
  const auto local = std::ranges::find(kernel.locals, buffer, &LocalBuffer::value);
  return local != kernel.locals.end() && local->space == LocalBuffer::Space::Registers;
}

std::string ExprPrinter::operand(const Expr &e) const {
  const std::string text = print(e);
  const bool isAtom = names.contains(e) || arguments.contains(e) ||
                      (e.operands().empty() && !text.starts_with('-')) || isMathFunction(e.op()) ||
                      (e.op() == Op::Extract && e.dtype() != DType::Bool);
  return isAtom ? text : fmt::format("({})", text);
}

std::string ExprPrinter::operandAs(std::string_view type, const Expr &e) const {
  return typeOf(e) == type ? operand(e) : fmt::format("({}){}", type, operand(e));
}

std::string ExprPrinter::list(const Exprs &operands) const {
  std::string text;
  for (const Expr &e : operands)
    text += (text.empty() ? "" : ", ") + print(e);
  return text;
}

std::string ExprPrinter::load(const Expr &e) const {
  const std::string &buffer = e.source().name();
  std::string text;
  if (!isInRegisters(e.source())) {
    const std::string width = e.lanes() == 1 ? "" : fmt::format("<{}>", e.lanes());
    text = fmt::format("{}.load{}({})", buffer, width, print(offsetOf(e)));
  } else if (e.lanes() == 1) {
    text = fmt::format("{}[{}]", buffer, print(offsetOf(e)));
  } else {
    Exprs elements;
    for (int lane = 0; lane < e.lanes(); ++lane)
      elements.push_back(e.source().at(offsetOf(e) + lane));
    text = print(pack(elements));
  }
  if (e.dtype() == DType::Bool && e.lanes() == 1)
    text += " != 0";
  if (predicateOf(e).is(1))
    return text;
  const std::string zero = e.lanes() == 1 ? literal(cast(e.dtype(), 0)) : typeOf(e) + "{}";
  return fmt::format("{} ? {} : {}", operand(predicateOf(e)), text, zero);
}

std::string ExprPrinter::print(const Store &store) const {
  const auto &[buffer, offset, value, predicate] = store;
  const std::string guard = predicate.is(1) ? "" : fmt::format("if ({}) ", print(predicate));
  if (isInRegisters(buffer))
    return fmt::format("{}{}[{}] = {};", guard, buffer.name(), print(offset), print(value));
  return fmt::format("{}{}.store({}, {});", guard, buffer.name(), print(offset), print(value));
}

std::string ExprPrinter::conversion(const Expr &e) const {
  const Expr &x = e.operand(0);
  if (isHalfCast(e)) {
    const DType half = isHalf(e.dtype()) ? e.dtype() : x.dtype();
    return fmt::format("{}{}({})", half == e.dtype() ? "to" : "from",
                       half == DType::Float16 ? "Float16" : "BFloat16", print(x));
  }
  if (!isFloat(x.dtype()) || isFloat(e.dtype()))
    return fmt::format("({}){}", typeOf(e), operand(x));
  return fmt::format("({}){}({})", typeOf(e),
                     e.dtype() == DType::UInt64 ? "toUnsigned" : "toSigned", print(x));
}

/// Works in 64 bits if the result or any operand needs them.
std::string ExprPrinter::indexOperation(const Expr &e) const {
  const bool fits = std::ranges::all_of(e.operands(), isNarrow) && isNarrow(e);
  const std::string_view type = fits ? "int" : "long long";
  std::vector<std::string> parts;
  for (const Expr &part : e.operands()) {
    const bool needsNoCast = fits || !parts.empty() || !isNarrow(part);
    const bool bindsTighter = e.op() == Op::Add && part.op() == Op::Mul;
    parts.push_back(!needsNoCast   ? operandAs(type, part)
                    : bindsTighter ? print(part)
                                   : operand(part));
  }
  std::string text = fmt::format("{}", fmt::join(parts, fmt::format(" {} ", spelling(e.op()))));
  if (e.op() == Op::Min || e.op() == Op::Max) {
    text = fmt::format("{}imum<{}>({})", spelling(e.op()), type, list(e.operands()));
  } else if (e.op() == Op::Div || e.op() == Op::Mod) {
    if (e.operand(1).bounds().min < 1)
      parts[1] = fmt::format("maximum<{}>({}, 1)", type, print(e.operand(1)));
    // Unsigned division takes fewer instructions.
    text = provablyNonNegative(e.operand(0))
               ? fmt::format("({0})((unsigned {0}){1} {2} {3})", type, parts[0], spelling(e.op()),
                             parts[1])
               : fmt::format("floor{}<{}>({}, {})", e.op() == Op::Div ? "Divide" : "Modulo", type,
                             parts[0], parts[1]);
  }
  return typeOf(e) == type ? text : fmt::format("(int)({})", text);
}

std::string ExprPrinter::integerOperation(const Expr &e) const {
  const std::string type = typeOf(e);
  if (e.op() == Op::Not)
    return e.dtype() == DType::Bool ? "!" + operand(e.operand(0))
                                    : fmt::format("({})~{}", type, operand(e.operand(0)));
  const Expr &a = e.operand(0);
  const Expr &b = e.operand(1);
  if (e.op() == Op::Div || e.op() == Op::Mod)
    return fmt::format("{}<{}>({})", e.op() == Op::Div ? "divide" : "modulo", type, list({a, b}));
  if (e.dtype() == DType::Bool) {
    const char *connective = e.op() == Op::Or ? "||" : e.op() == Op::Xor ? "!=" : "&&";
    return fmt::format("{} {} {}", operand(a), connective, operand(b));
  }
  // Unsigned arithmetic wraps where signed arithmetic would be undefined.
  const std::string wide = e.op() == Op::ShiftRight   ? type
                           : byteSize(e.dtype()) == 8 ? "unsigned long long"
                                                      : "unsigned";
  const bool isShift = e.op() == Op::ShiftLeft || e.op() == Op::ShiftRight;
  const std::string right =
      isShift ? fmt::format("({} & {})", operand(b), (8 * byteSize(e.dtype())) - 1)
              : operandAs(wide, b);
  return fmt::format("({})({} {} {})", type, operandAs(wide, a), spelling(e.op()), right);
}

std::string ExprPrinter::operation(const Expr &e) const {
  const Exprs &parts = e.operands();
  if (e.dtype() == DType::Index)
    return indexOperation(e);
  if (e.op() == Op::Min || e.op() == Op::Max)
    return fmt::format("{}imum<{}>({})", spelling(e.op()), typeOf(e), list(parts));
  if (!isFloat(e.dtype()) && !isComparison(e.op()))
    return integerOperation(e);
  if (e.op() == Op::Pow)
    return fmt::format("power<{}>({})", typeOf(e), list(parts));
  if (isMathFunction(e.op()) || e.op() == Op::Mod)
    return fmt::format("{}({})", mathFunctionName(e.op(), e.dtype()), list(parts));
  if (e.op() == Op::Neg)
    return "-" + operand(parts[0]);
  return fmt::format("{} {} {}", operand(parts[0]), spelling(e.op()), operand(parts[1]));
}

std::string ExprPrinter::print(const Expr &e) const {
  if (const auto named = names.find(e); named != names.end())
    return named->second;
  if (const auto argument = arguments.find(e); argument != arguments.end())
    return argument->second;
  const Exprs &parts = e.operands();
  switch (e.op()) {
  case Op::Constant:
    return literal(e);
  case Op::Variable:
    return e.name();
  case Op::Load:
    return load(e);
  case Op::Checked:
    return fmt::format("({})checkIndex({}, status, firstCode + {})", typeOf(e), list(parts),
                       e.name());
  case Op::Cast:
    return conversion(e);
  case Op::Fence:
    return fmt::format("roundedProduct({})", list(parts[0].operands()));
  case Op::Bitcast:
    return fmt::format("bitCast<{}, {}>({})", typeOf(e), typeOf(parts[0]), print(parts[0]));
  case Op::Select:
    return fmt::format("{} ? {} : {}", operand(parts[0]), operandAs(typeOf(e), parts[1]),
                       operandAs(typeOf(e), parts[2]));
  case Op::Pack:
    return fmt::format("{}{{{{{}}}}}", typeOf(e), list(parts));
  case Op::Extract:
    return fmt::format("{}[{}]{}", operand(parts[0]), print(parts[1]),
                       e.dtype() == DType::Bool ? " != 0" : "");
  case Op::ShuffleXor:
    return fmt::format("({})shuffleXor<{}>({})", typeOf(e), elementType(e.dtype()), list(parts));
  default:
    return operation(e);
  }
}

} // namespace modelc::cuda
