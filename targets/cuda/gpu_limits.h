// What each GPU architecture has. An architecture is given as a number: 80 for sm_80.
#pragma once

#include "machine/machine.h"

namespace modelc::cuda {

inline constexpr int firstWithDependentLaunch = 90;

/// The usual data-centre GPU of an architecture, by its data sheet.
struct GpuModel {
  std::string_view name;
  int multiprocessors;
  double gigabytesPerSecond;
  double float32Teraflops;
  /// On tensor cores, without sparsity.
  double float16Teraflops;
};

const GpuModel &usualGpuOf(int architecture);

/// All GPUs run the same source: it uses what the oldest has, and is tiled to fill the usual
/// data-centre GPU of the newest. Each dot instruction is named as its function in
/// tensor_cores.cuh.
Machine describeGpu(int oldestArchitecture, int newestArchitecture);

/// The first whose tensor cores have the precision; 0 for fp32, which needs none.
int firstArchitectureWith(Precision precision);

bool isTensorCoreInstruction(std::string_view function);

/// The share of a multiprocessor's warps that blocks with these needs can keep resident.
double occupancyOf(int architecture, int64_t threads, int64_t registers, int64_t sharedBytes);

} // namespace modelc::cuda
