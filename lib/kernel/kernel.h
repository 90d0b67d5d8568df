// The loop IR. Schedules build it; the emitters for LLVM and CUDA C only translate it.
#pragma once

#include "fusion/fused_kernel.h"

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

/// Asks for a line to be brought near. The offset may be out of bounds.
struct Prefetch {
  Value buffer;
  Expr offset;
};

/// CUDA C from a plug-in.
struct Verbatim {
  std::string text;
};

/// Where in a buffer an Intrinsic starts to read or write.
struct Address {
  Value buffer;
  Expr offset;
  bool isWritten = false;
};

/// Calls a function of the CUDA prelude, with the buffer and offset of each address and then the
/// arguments. Declares `result`, if there is one.
struct Intrinsic {
  std::string function;
  std::vector<Address> addresses;
  Exprs arguments;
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

/// How a GPU kernel shares out a product.
struct Tiling {
  /// A block's part of the result, and how much of the depth it holds at a time.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  /// How many blocks share the depth of one tile.
  int64_t splits = 1;
  /// What tensor cores multiply: "tf32", "fp16" or "bf16". Empty if they are not used.
  std::string tensorCores;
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
  bool checksIndices = false;

  Expr task;
  Expr thread;
  std::vector<LocalBuffer> locals;
  Block body;
  std::optional<Tiling> tiling;

  bool hasCounters() const;
  /// Each buffer in the scratch block starts at a multiple of this.
  static constexpr int64_t scratchAlignment = 64;
  Expr scratchBytes() const;
};

/// One way to carry out a call.
struct Variant {
  Kernel kernel;
  Values inputs;
  Values outputs;
  /// The message of each check. In the kernel, a Checked is named by its position here.
  std::vector<std::string> checks;

  /// The variant is taken only if `guard` holds and the caller's buffers have this alignment.
  Expr guard = true;
  int64_t alignment = 1;

  /// If set, this runs instead, and the kernel only gives it a name.
  std::optional<Routine> routine;
};

/// Runs the first variant that applies. The last always does.
struct Call {
  std::vector<Variant> variants;
  Origins origins;
  Expr flops = 0;

  /// Of all variants.
  Values inputs() const;
  Values outputs() const;
};

/// Applies `change` to each expression that is evaluated, and `changeBuffer` to what is written.
void changeBlock(Block &block, const std::function<Expr(const Expr &)> &change,
                 const std::function<Value(const Value &)> &changeBuffer = std::identity());

/// The C function for a math operation, or Mod, on float32 or float64: "expf", "fmod".
std::string mathFunctionName(Op op, DType type);

/// Everything but the name: kernels that print alike are the same code.
std::string toString(const Kernel &kernel);

} // namespace modelc
