#include "machine/machine.h"

namespace modelc {
namespace {

bool holds(DType type, Interval range) {
  return isInteger(type) && range.min >= lowestValue(type).integer() &&
         range.max <= highestValue(type).integer();
}

} // namespace

const DotInstruction *Machine::dotFor(Interval lhs, Interval rhs, int64_t terms) const {
  const int64_t largest = std::max(-lhs.min, lhs.max) * std::max(-rhs.min, rhs.max) * terms;
  for (const DotInstruction &instruction : dots)
    if (holds(instruction.lhs, lhs) && holds(instruction.rhs, rhs) &&
        (instruction.sum == DType::Int32 || holds(instruction.sum, {-largest, largest})))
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
