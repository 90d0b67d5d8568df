#include "kernel/kernel_builder.h"

#include "ir/expr/emptiness.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/packed_loads.h"
#include "kernel/size_arguments.h"
#include "kernel/storage_cast.h"
#include "kernel/verifier.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {
namespace {

/// The position of `item` in `list`, which gains it if need be.
template <class T> size_t positionIn(std::vector<T> &list, const T &item) {
  const size_t position = std::ranges::find(list, item) - list.begin();
  if (position == list.size())
    list.push_back(item);
  return position;
}

/// Unlike changeBlock(), this also reaches the extents of loops, which are part of their axes.
void rename(Block &block, const Substitution &names) {
  const auto change = [&](const Expr &e) { return substitute(e, names); };
  for (Statement &statement : block) {
    if (auto *loop = std::get_if<For>(&statement.kind)) {
      Substitution inner = names;
      const Expr counter = axis(loop->axis.name(), change(loop->axis.extent()));
      inner[std::exchange(loop->axis, counter)] = counter;
      rename(loop->body, inner);
    } else if (auto *branch = std::get_if<If>(&statement.kind)) {
      branch->condition = change(branch->condition);
      rename(branch->then, names);
      rename(branch->otherwise, names);
    } else {
      Block single{std::move(statement)};
      changeBlock(single, change);
      statement = std::move(single[0]);
    }
  }
}

/// Runs no task if there is nothing to write: there may be a billion rows of no elements.
void skipWhenEmpty(Kernel &kernel) {
  Values results = writtenBuffers(kernel.body);
  std::erase_if(results, [&](const Value &buffer) {
    return std::ranges::contains(kernel.locals, buffer, &LocalBuffer::value);
  });
  const Expr task =
      axis(kernel.task.name(), zeroIfAny(symbolsThatEmpty(results), kernel.task.extent()));
  if (task != kernel.task)
    rename(kernel.body, {{std::exchange(kernel.task, task), task}});
}

} // namespace

KernelBuilder::KernelBuilder(std::string name, VectorStyle style)
    : kernel{.name = std::move(name), .task = axis("task", 1), .thread = axis("thread", 1)},
      style(style) {}

Expr KernelBuilder::tasks(const Expr &count) {
  kernel.task = axis("task", count);
  return indicesAlong({kernel.task})[0];
}

Expr KernelBuilder::threads(int64_t count) { return kernel.thread = axis("thread", count); }

std::string KernelBuilder::freshName(std::string_view name) {
  return fmt::format("{}_{}", name, nameCounts[std::string(name)]++);
}

Value KernelBuilder::local(std::string_view name, DType type, const Expr &size,
                           LocalBuffer::Space space) {
  kernel.locals.push_back({Value(freshName(name), type, {size}), space});
  return kernel.locals.back().value;
}

Expr KernelBuilder::let(std::string_view name, const Expr &value) {
  if (value.isConstant() || (value.dtype() == DType::Index && value.operands().empty()))
    return value;
  if (value.dtype() != DType::Index)
    return declare(name, value);
  Expr named = indexVariable(freshName(name), value.bounds());
  kernel.body.push_back({Declare{named, value}});
  return named;
}

Expr KernelBuilder::declare(std::string_view name, const Expr &initial) {
  Expr named = variable(freshName(name), initial.dtype(), initial.lanes());
  kernel.body.push_back({Declare{named, initial}});
  return named;
}

void KernelBuilder::assign(Exprs variables, Exprs values) {
  kernel.body.push_back({Assign{std::move(variables), std::move(values)}});
}

void KernelBuilder::write(Stores stores) {
  std::erase_if(stores, [](const Store &store) { return store.predicate.is(0); });
  if (!stores.empty())
    kernel.body.push_back({Write{std::move(stores)}});
}

Block KernelBuilder::capture(const Body &body) {
  Block outer = std::exchange(kernel.body, {});
  if (body)
    body();
  return std::exchange(kernel.body, std::move(outer));
}

void KernelBuilder::loop(std::string_view name, const Expr &extent,
                         const std::function<void(const Expr &)> &body, LoopKind kind) {
  if (extent.bounds().max <= 1) {
    when(extent > 0, [&] { body(0); });
    return;
  }
  const Expr counter = axis(freshName(name), extent);
  Block block = capture([&] { body(counter); });
  kernel.body.push_back({For{counter, kind, std::move(block)}});
}

void KernelBuilder::nest(std::string_view name, const Shape &extents,
                         const std::function<void(const Indices &)> &body, LoopKind kind) {
  const std::function<void(const Indices &)> descend = [&](const Indices &outer) {
    if (outer.size() == extents.size())
      body(outer);
    else
      loop(name, extents[outer.size()], [&](const Expr &i) { descend(concat(outer, {i})); }, kind);
  };
  // An outer loop must not spin around an empty one.
  Expr hasPoints = true;
  for (size_t i = 1; i < extents.size(); ++i)
    hasPoints = hasPoints & (extents[i] > 0);
  when(hasPoints, [&] { descend({}); });
}

void KernelBuilder::when(const Expr &condition, const Body &then, const Body &otherwise) {
  if (!condition.isConstant()) {
    If branch{condition, capture(then), capture(otherwise)};
    kernel.body.push_back({std::move(branch)});
  } else if (const Body &taken = condition.is(1) ? then : otherwise) {
    taken();
  }
}

void KernelBuilder::barrier() { kernel.body.push_back({Barrier{}}); }

void KernelBuilder::prefetch(const Value &buffer, const Expr &offset, int64_t level) {
  if (!offset.isConstant())
    kernel.body.push_back({Prefetch{buffer, offset, level}});
}

void KernelBuilder::call(Intrinsic intrinsic) { kernel.body.push_back({std::move(intrinsic)}); }

Expr KernelBuilder::call(Intrinsic intrinsic, std::string_view name, DType type, int lanes) {
  Expr result = intrinsic.result = variable(freshName(name), type, lanes);
  call(std::move(intrinsic));
  return result;
}

Launch KernelBuilder::finish(const ExprChange &lower) {
  skipWhenEmpty(kernel);
  Launch launch;
  Exprs mentioned{kernel.task.extent(), kernel.scratchBytes()};

  const auto parameter = [&](const Value &value, Values &arguments, Values &parameters,
                             std::string_view prefix) {
    if (std::ranges::contains(kernel.locals, value, &LocalBuffer::value))
      return value;
    const size_t position = positionIn(arguments, value);
    if (position == parameters.size()) {
      parameters.emplace_back(fmt::format("{}{}", prefix, position), value.dtype(),
                              Shape{value.size()});
      mentioned.push_back(value.size());
    }
    return parameters[position];
  };
  const Values written = writtenBuffers(kernel.body);
  const auto parameterFor = [&](const Value &value) {
    return std::ranges::contains(written, value)
               ? parameter(value, launch.outputs, kernel.outputs, "out")
               : parameter(value, launch.inputs, kernel.inputs, "in");
  };
  const auto isLeftToEmitter = [&](const Expr &e) {
    return isHalfCast(e) && (style == VectorStyle::AlignedAccesses || e.dtype() == DType::Float16 ||
                             e.operand(0).dtype() == DType::Float16);
  };
  PackedLoads packedLoads(style);
  const auto changeNode = [&](const Expr &e) {
    if (e.op() == Op::Load)
      return parameterFor(e.source()).at(offsetOf(e), e.lanes(), predicateOf(e));
    if (e.op() == Op::Checked)
      return checked(e.operand(1), e.operand(2),
                     std::to_string(positionIn(launch.checks, e.name())), e.operand(0));
    return isLeftToEmitter(e) ? e : lowerStorageCast(e);
  };
  changeBlock(
      kernel.body,
      [&](const Expr &e) {
        return mentioned.emplace_back(lower(rewrite(packedLoads.lower(e), changeNode)));
      },
      [&](const Value &buffer) { return parameterFor(packedLoads.bytesOf(buffer)); });

  kernel.symbols = sizeArguments(mentioned);
  kernel.checksIndices = !launch.checks.empty();
  verify(kernel);
  launch.kernel = std::make_shared<const Kernel>(std::move(kernel));
  return launch;
}

} // namespace modelc
