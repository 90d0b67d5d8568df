#include "onnx/import/operand.h"

#include "support/overloaded.h"

#include <algorithm>

namespace modelc {

void forEachTensor(Operand &operand, const std::function<void(Value &)> &action) {
  const auto ifDefined = [&](Value &tensor) {
    if (tensor.defined())
      action(tensor);
  };
  std::visit(Overloaded{ifDefined, [&](StringTensor &strings) { action(strings.bytes); },
                        [&](Sequence &list) { std::ranges::for_each(list.elements, ifDefined); },
                        [&](PackedSequence &packed) {
                          for (Value *part : {&packed.data, &packed.extents, &packed.offsets})
                            ifDefined(*part);
                        },
                        [&](Choice &choice) {
                          for (Alternative &alternative : choice.alternatives)
                            forEachTensor(alternative.operand, action);
                        }},
             operand);
}

} // namespace modelc
