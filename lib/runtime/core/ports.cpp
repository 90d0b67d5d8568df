#include "runtime/core/ports.h"

namespace modelc::runtime {
namespace {

const char *typeFamily(uint8_t code) {
  switch (code) {
  case kDLInt:
    return "int";
  case kDLUInt:
    return "uint";
  case kDLFloat:
    return "float";
  case kDLBfloat:
    return "bfloat";
  case kDLComplex:
    return "complex";
  default:
    return nullptr;
  }
}

/// For the codes whose names say more than a family and a width.
const char *typeSuffix(uint8_t code) {
  // clang-format off
  switch (code) {
  case kDLFloat4_e2m1fn: return "e2m1fn";
  case kDLFloat8_e4m3fn: return "e4m3fn";
  case kDLFloat8_e4m3fnuz: return "e4m3fnuz";
  case kDLFloat8_e5m2: return "e5m2";
  case kDLFloat8_e5m2fnuz: return "e5m2fnuz";
  case kDLFloat8_e8m0fnu: return "e8m0fnu";
  default: return nullptr;
  }
  // clang-format on
}

} // namespace

Text portText(int64_t index) {
  const char *side = isInput(index) ? "input" : index < portCount() ? "output" : "state";
  return Text().append("{} '{}'", side, portAt(index).name);
}

Text typeText(DLDataType type) {
  Text text;
  if (type.code == kDLBool && type.bits == 8)
    text.append("bool");
  else if (const char *family = typeFamily(type.code))
    text.append("{}{}", family, type.bits);
  else if (const char *suffix = typeSuffix(type.code))
    text.append("float{}_{}", type.bits, suffix);
  else
    text.append("(DLPack code {}, {} bits)", type.code, type.bits);
  if (type.lanes != 1)
    text.append(" with {} lanes", type.lanes);
  return text;
}

Text shapeText(const int64_t *extents, int64_t rank) {
  Text text;
  text.append("[");
  for (int64_t axis = 0; axis < rank; ++axis)
    text.append("{}{}", axis > 0 ? "," : "", extents[axis]);
  return text.append("]");
}

Text shapeText(const Port &port) {
  Text text;
  text.append("[");
  for (int64_t axis = 0; axis < port.rank; ++axis)
    text.append("{}{}", axis > 0 ? "," : "", port.axes[axis].text);
  return text.append("]");
}

} // namespace modelc::runtime
