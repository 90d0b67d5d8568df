#include "onnx/ops/formulas.h"
#include "onnx/ops/microsoft/families.h"

namespace modelc::microsoft {
namespace {

Value importGelu(OpContext &op) { return op.pointwise(gelu); }

} // namespace

ContribOperators activationOperators() {
  return {
      {{"com.microsoft.Gelu", importGelu}, {"X: T", "Y", "", "T: float16 bfloat16 float double"}},
  };
}

} // namespace modelc::microsoft
