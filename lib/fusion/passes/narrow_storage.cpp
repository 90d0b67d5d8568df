#include "fusion/passes/narrowing.h"
#include "interpreter/interpreter.h"
#include "ir/expr/shape.h"

namespace modelc {

/// In fp16 or bf16, stores in 16 bits the tensors that products would round anyway, and embedding
/// tables. Leaves alone what the caller, a loop or a node kept in fp32 also sees.
bool narrowStorage(FusedProgram &program, const PassTarget &target) {
  const DType type = storedType(target.precision.wanted);
  Retyping replacements;
  for (const Value &value : tensorsToNarrow(program, target)) {
    const Exprs axes = makeAxes("i", value.shape());
    replacements[value] =
        value.constant()
            ? Value(value.name(), evaluate(Map{axes, cast(type, value.at(offsetAlong(axes)))}))
            : Value(value.name(), type, value.shape());
  }
  retype(program, replacements);
  return !replacements.empty();
}

} // namespace modelc
