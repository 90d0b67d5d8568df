#include "passes/pass_manager.h"

#include "idioms/idioms.h"
#include "ir/expr/shape.h"
#include "passes/passes.h"

namespace modelc {

Passes standardPasses(const Passes &added) {
  // Idioms are found in the graph as the interpreter sees it. Clean-ups come next, so that the
  // other passes meet their patterns in one form.
  const Passes cleanUps{
      {"idioms", "Widens float16 squares, and pairs MaxUnpool with its MaxPool", applyIdioms},
      {"dead-code", "Removes what no output depends on", removeDeadCode},
      {"drop-identities", "Removes Identity, Dropout and other copies", dropIdentities},
      {"cancel-transposes", "Removes Transposes that undo each other", cancelTransposes},
      {"simplify-algebra", "Removes x*1, x-0, -(-x) and the like", simplifyAlgebra},
      {"common-subexpressions", "Merges nodes that compute the same", removeCommonSubexpressions},
  };
  const Passes rewrites{
      {"fold-constants", "Evaluates nodes that read only constants", foldConstants},
      {"fold-scales", "Folds BatchNormalization into Conv", foldScalesIntoConv},
      {"integer-products", "Keeps quantized MatMul and Conv in integers", formIntegerProducts},
      {"extend-concats", "Builds each Concat on the one before", extendConcats},
      {"note-differences", "Remarks on nodes that ONNX Runtime runs otherwise", noteDifferences},
  };
  return concat(cleanUps, added, rewrites);
}

} // namespace modelc
