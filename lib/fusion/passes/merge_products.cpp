#include "fusion/arguments.h"
#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {
namespace {

/// The widest vector of an epilogue must not span two products.
constexpr int64_t columnGranule = 8;
/// Every thread of the merged kernel carries every epilogue.
constexpr size_t mostMerged = 4;

/// Products of the same left operand that will be one kernel, in the place of the first.
struct Family {
  size_t position = 0;
  std::vector<const FusedKernel *> members;
};

/// Why a product can be in no family.
Refusal refuseAny(const FusedKernel &kernel) {
  if (!asGemm(*kernel.as<Product>()).value().hasPlainWeights())
    return "its weights are quantized";
  if (!provablyDivisible(kernel.as<Product>()->axes.back().extent(), columnGranule))
    return fmt::format("its columns are not a multiple of {}", columnGranule);
  if (argumentsFor(kernel) * mostMerged > mostTensorArguments)
    return "its epilogue reads too many tensors";
  return std::nullopt;
}

FusedKernel merged(const std::vector<const FusedKernel *> &members) {
  Expr width = 0;
  for (const FusedKernel *member : members)
    width = width + member->as<Product>()->axes.back().extent();
  Product whole = *members[0]->as<Product>();
  const Expr column = whole.axes.back() = axis(whole.axes.back().name(), width);
  whole.rhs = cast(whole.rhs.dtype(), 0);
  whole.epilogue.clear();

  Origins origins;
  Expr start = 0;
  for (const FusedKernel *member : members) {
    const Product &part = *member->as<Product>();
    const Expr &own = part.axes.back();
    const Expr end = start + own.extent(), granule = column / columnGranule;
    const Expr isOwn = (granule >= start / columnGranule) & (granule < end / columnGranule);
    const Expr position = (column - start) % own.extent();
    whole.rhs = select(isOwn, valueAt(part.rhs, {own}, {position}), whole.rhs);
    whole.epilogue = concat(whole.epilogue, storesAt(part.epilogue, {own}, {position}, isOwn));
    mergeOrigins(origins, member->origins);
    start = end;
  }
  return {std::move(whole), std::move(origins)};
}

class FamilyFinder {
public:
  FamilyFinder(const FusedNodes &nodes, std::vector<Remark> &remarks) : remarks(remarks) {
    for (size_t position = 0; position < nodes.size(); ++position) {
      const auto *kernel = std::get_if<FusedKernel>(&nodes[position]);
      if (!kernel) {
        familyByLhs.clear();
        multiplied.clear();
        continue;
      }
      if (kernel->as<Product>() && multipliesByWeights(*kernel->as<Product>()))
        add(*kernel, position);
      for (const Value &result : kernel->writes())
        lastWrites[result] = position;
    }
  }

  std::vector<Family> families;

private:
  void add(const FusedKernel &kernel, size_t position) {
    const Product &product = *kernel.as<Product>();
    const auto sibling = familyByLhs.find(product.lhs);
    const Refusal always = refuseAny(kernel);
    Refusal reason = always;
    if (!always && sibling != familyByLhs.end()) {
      reason = refuse(kernel, families[sibling->second]);
      if (!reason)
        return families[sibling->second].members.push_back(&kernel);
    }
    if (!multiplied.insert(product.lhs).second)
      remarks.push_back({product.origin, "is not merged with another product of the same input: " +
                                             reason.value_or("the other cannot be merged")});
    if (always)
      return;
    familyByLhs[product.lhs] = families.size();
    families.push_back({position, {&kernel}});
  }

  Refusal refuse(const FusedKernel &kernel, const Family &family) const {
    const Product &product = *kernel.as<Product>(), &first = *family.members[0]->as<Product>();
    const auto isLate = [&](const Value &value) {
      return lastWrites.contains(value) && lastWrites.at(value) >= family.position;
    };
    if (family.members.size() == mostMerged)
      return fmt::format("one kernel takes at most {}", mostMerged);
    if (product.precision != first.precision)
      return "their precisions differ";
    if (!haveSameRows(product, first) || product.im2col.has_value() != first.im2col.has_value())
      return "their rows differ";
    if (std::ranges::any_of(kernel.reads(), isLate))
      return "its epilogue reads something that is computed in between";
    return std::nullopt;
  }

  std::vector<Remark> &remarks;
  std::unordered_map<Expr, size_t> familyByLhs;
  /// Every left operand so far, whether or not it has a family.
  std::unordered_set<Expr> multiplied;
  std::unordered_map<Value, size_t> lastWrites;
};

} // namespace

/// Makes one kernel of products that multiply the same rows by different weights, such as
/// attention's queries, keys and values. Each range of columns keeps its own epilogue.
/// A product is left where it is if its epilogue reads something that is computed on the way there.
bool mergeProducts(FusedProgram &program, const PassTarget &) {
  bool changed = false;
  forEachNodeList(program.nodes, [&](FusedNodes &nodes) {
    KernelSet moved;
    for (const Family &family : FamilyFinder(nodes, program.remarks).families) {
      if (family.members.size() == 1)
        continue;
      nodes[family.position] = merged(family.members);
      moved.insert(family.members.begin() + 1, family.members.end());
    }
    changed |= eraseKernels(nodes, moved);
  });
  return changed;
}

} // namespace modelc
