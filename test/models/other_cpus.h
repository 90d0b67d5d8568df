// Lets this machine run the schedules of CPUs that it is not.
#pragma once

#include "driver/compile.h"

namespace modelc::test {

/// Compiles for this machine, but with the vectors and the dot instructions of another CPU.
inline CompileOptions scheduledFor(const std::string &cpu, Precision precision = Precision::Fp32) {
  const bool isArm = cpu.starts_with("neoverse");
  Machine machine = llvmgen::machineOf(
      llvmgen::describeCpu(isArm ? "aarch64-linux-gnu" : "x86_64-linux-gnu", cpu));
  return {.vectors = machine.vectors, .dots = std::move(machine.dots), .precision = precision};
}

} // namespace modelc::test
