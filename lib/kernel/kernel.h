// The loop IR, the third stage. Schedules build it; each target's emitter only translates it.
#pragma once

#include "ir/expr/store.h"
#include "ir/expr/structure.h"

#include <variant>

namespace modelc {

struct Statement;
using Block = std::vector<Statement>;

/// Introduces a variable for the rest of its block.
struct Declare {
  Expr variable;
  Expr value;
};

/// Evaluates all the values, then sets all the variables.
struct Assign {
  Exprs variables;
  Exprs values;
};

/// Stores that share their subexpressions. None reads what another writes.
struct Write {
  Stores stores;
};

enum class LoopKind : uint8_t { Serial, Unrolled };

/// Runs `body` for each value of an axis.
struct For {
  Expr axis;
  LoopKind kind = LoopKind::Serial;
  Block body;
};

struct If {
  Expr condition;
  Block then;
  Block otherwise;
};

/// Waits for all threads of a GPU block.
struct Barrier {};

/// Asks for a cache line to be fetched. The offset may be out of bounds.
struct Prefetch {
  Value buffer;
  Expr offset;
  /// The cache to fetch it into: 1 or 2.
  int64_t level = 2;
};

/// Source from a plug-in, in the language that the target prints.
struct Verbatim {
  std::string text;
};

/// Where in a buffer an Intrinsic starts to read or write.
struct Address {
  Value buffer;
  Expr offset;
  bool isWritten = false;
};

/// Calls a function that the target provides, with the buffer and offset of each address and then
/// the arguments. Declares `result`, if there is one.
struct Intrinsic {
  std::string function;
  std::vector<Address> addresses;
  Exprs arguments;
  /// Operands that the instruction takes as part of its encoding.
  std::vector<int64_t> immediates;
  Expr result;
};

struct Statement {
  std::variant<Declare, Assign, Write, For, If, Barrier, Prefetch, Intrinsic, Verbatim> kind;
};

/// Memory that exists only while a task runs.
struct LocalBuffer {
  enum class Space : uint8_t {
    Scratch,   ///< One per CPU thread, of any size.
    Shared,    ///< One per GPU block.
    Registers, ///< One per GPU thread; indices must be constant once loops are unrolled.
    Counters,  ///< One for all GPU blocks. It starts as zeros, and must be left so.
  };
  Value value;
  Space space;
};

/// `body` runs once for each `task` and, on a GPU, each `thread` of that task's block. Tasks are
/// independent. A kernel knows its tensors only as parameters, so that layers can share it.
///
/// Its arguments, a word each, are the inputs, the outputs and the symbols; if it checks indices,
/// the status word's address and the code to store there for check number 0; and the address of
/// its counters, if it has any.
struct Kernel {
  std::string name;
  Values inputs;
  Values outputs;
  Exprs symbols; ///< And formulas of symbols, which the host works out: see sizeArguments().
  /// Sizes that a GPU kernel loads from its last input instead, each with its position there.
  std::vector<std::pair<Expr, int64_t>> loadedSizes;
  bool checksIndices = false;

  Expr task;
  Expr thread;
  std::vector<LocalBuffer> locals;
  Block body;

  bool hasCounters() const;
  size_t argumentCount() const;
  /// Each buffer in the scratch block starts at a multiple of this.
  static constexpr int64_t scratchAlignment = 64;
  Expr scratchBytes() const;

  /// The most shared memory that a kernel may declare.
  static constexpr int64_t mostStaticSharedBytes = 48 << 10;
  /// All of its shared memory if that is more, so that it must come with the launch. Otherwise 0.
  int64_t dynamicSharedBytes() const;
};

/// What a buffer takes of shared memory, where each is aligned for the widest access.
int64_t sharedBytesOf(const Value &buffer);

/// Equal for kernels that are the same code, whatever they are called.
Structure structureOf(const Kernel &kernel);

/// Calls `action` on each statement in order, and on a loop or branch before what it holds.
void forEachStatement(const Block &block, const std::function<void(const Statement &)> &action);

/// The buffers that a block writes, each once.
Values writtenBuffers(const Block &block);

/// Applies `change` to each expression that is evaluated, and `changeBuffer` to each buffer that a
/// statement names outside its expressions.
void changeBlock(Block &block, const ExprChange &change,
                 const std::function<Value(const Value &)> &changeBuffer = std::identity());

/// The C function for a math operation, or Mod, on float32 or float64: "expf", "fmod".
std::string mathFunctionName(Op op, DType type);

} // namespace modelc
