#include "machine/machine.h"

namespace modelc {
namespace {

bool holds(DType type, Interval range) {
  return isInteger(type) && range.min >= lowestValue(type).integer() &&
         range.max <= highestValue(type).integer();
}

} // namespace

const DotInstruction *Machine::dotFor(Interval lhs, Interval rhs) const {
  for (const DotInstruction &instruction : dots)
    if (holds(instruction.lhs, lhs) && holds(instruction.rhs, rhs))
      return &instruction;
  return nullptr;
}

const DotInstruction *Machine::dotFor(Precision precision) const {
  for (const DotInstruction &instruction : dots)
    if (isFloat(instruction.sum) && instruction.precision == precision)
      return &instruction;
  return nullptr;
}

} // namespace modelc
