// Lets this machine run the schedules of CPUs that it is not.
#pragma once

#include "driver/compile.h"

namespace modelc::test {

/// "generic" is WebAssembly's.
inline const char *tripleOf(const std::string &cpu) {
  return cpu.starts_with("neoverse")   ? "aarch64-linux-gnu"
         : cpu.starts_with("cortex-m") ? "thumbv7em-none-eabihf"
         : cpu == "generic"            ? "wasm32"
                                       : "x86_64-linux-gnu";
}

/// Compiles for this machine, but with the vectors and the dot instructions of another CPU.
inline CompileOptions scheduledFor(const std::string &cpu, Precision precision = Precision::Fp32) {
  Machine machine = llvmgen::machineOf(llvmgen::describeCpu(tripleOf(cpu), cpu));
  return {.vectors = machine.vectors, .dots = std::move(machine.dots), .precision = precision};
}

} // namespace modelc::test
