#include "kernel/kernel.h"

#include "ir/expr/emptiness.h"
#include "support/overloaded.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {
namespace {

/// The structured bindings stop compiling when a field is added, so that none can be forgotten.
void addBlock(StructureBuilder &builder, const Block &block) {
  const Overloaded addFields{[&](const Declare &s) {
                               const auto &[variable, value] = s;
                               builder.addAll(variable, value);
                             },
                             [&](const Assign &s) {
                               const auto &[variables, values] = s;
                               builder.addAll(variables, values);
                             },
                             [&](const Write &s) {
                               const auto &[stores] = s;
                               builder.add(stores);
                             },
                             [&](const For &s) {
                               const auto &[axis, kind, body] = s;
                               builder.addAll(axis, kind);
                               addBlock(builder, body);
                             },
                             [&](const If &s) {
                               const auto &[condition, then, otherwise] = s;
                               builder.add(condition);
                               addBlock(builder, then);
                               addBlock(builder, otherwise);
                             },
                             [](const Barrier &) {},
                             [&](const Prefetch &s) {
                               const auto &[buffer, offset, level] = s;
                               builder.addAll(buffer, offset, level);
                             },
                             [&](const Intrinsic &s) {
                               const auto &[function, addresses, arguments, immediates, result] = s;
                               builder.addAll(function, arguments, immediates, result,
                                              std::ssize(addresses));
                               for (const auto &[buffer, offset, isWritten] : addresses)
                                 builder.addAll(buffer, offset, isWritten);
                             },
                             [&](const Verbatim &s) {
                               const auto &[text] = s;
                               builder.add(text);
                             }};
  builder.add(std::ssize(block));
  for (const Statement &statement : block) {
    builder.add(static_cast<int64_t>(statement.kind.index()));
    std::visit(addFields, statement.kind);
  }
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

int64_t sharedBytesOf(const Value &buffer) {
  constexpr int64_t widestAccess = 16;
  return roundUp(buffer.bytes(), widestAccess).asInteger().value();
}

int64_t Kernel::dynamicSharedBytes() const {
  int64_t total = 0;
  for (const auto &[value, space] : locals)
    if (space == LocalBuffer::Space::Shared)
      total += sharedBytesOf(value);
  return total > mostStaticSharedBytes ? total : 0;
}

bool Kernel::hasCounters() const {
  return std::ranges::contains(locals, LocalBuffer::Space::Counters, &LocalBuffer::space);
}

size_t Kernel::argumentCount() const {
  return inputs.size() + outputs.size() + symbols.size() + (checksIndices ? 2 : 0) +
         (hasCounters() ? 1 : 0);
}

Structure structureOf(const Kernel &kernel) {
  const auto &[name, inputs, outputs, symbols, loadedSizes, checksIndices, task, thread, locals,
               body] = kernel;
  StructureBuilder builder;
  builder.addAll(inputs, outputs, symbols, checksIndices, task, thread, std::ssize(locals));
  for (const auto &[size, position] : loadedSizes)
    builder.addAll(size, position);
  for (const auto &[value, space] : locals)
    builder.addAll(value, space);
  addBlock(builder, body);
  // Here a message is the number that the check reports, so it is part of the code.
  builder.add(std::vector(builder.messages()));
  return builder.structure();
}

void forEachStatement(const Block &block, const std::function<void(const Statement &)> &action) {
  for (const Statement &statement : block) {
    action(statement);
    if (const auto *loop = std::get_if<For>(&statement.kind))
      forEachStatement(loop->body, action);
    if (const auto *branch = std::get_if<If>(&statement.kind)) {
      forEachStatement(branch->then, action);
      forEachStatement(branch->otherwise, action);
    }
  }
}

Values writtenBuffers(const Block &block) {
  Values buffers;
  const auto add = [&](const Value &buffer) {
    if (!std::ranges::contains(buffers, buffer))
      buffers.push_back(buffer);
  };
  forEachStatement(block, [&](const Statement &statement) {
    if (const auto *write = std::get_if<Write>(&statement.kind))
      std::ranges::for_each(write->stores, add, &Store::buffer);
    if (const auto *call = std::get_if<Intrinsic>(&statement.kind))
      for (const Address &address : call->addresses)
        if (address.isWritten)
          add(address.buffer);
  });
  return buffers;
}

void changeBlock(Block &block, const ExprChange &change,
                 const std::function<Value(const Value &)> &changeBuffer) {
  const auto changeAddress = [&](auto &address) {
    address.offset = change(address.offset);
    address.buffer = changeBuffer(address.buffer);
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
      [&](Prefetch &s) { changeAddress(s); },
      [&](Intrinsic &s) {
        std::ranges::for_each(s.addresses, changeAddress);
        std::ranges::transform(s.arguments, s.arguments.begin(), change);
      }};
  for (Statement &statement : block)
    std::visit(changer, statement.kind);
}

std::string mathFunctionName(Op op, DType type) {
  return fmt::format("{}{}", op == Op::Mod ? "fmod" : spelling(op),
                     type == DType::Float32 ? "f" : "");
}

} // namespace modelc
