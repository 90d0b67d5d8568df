// Estimates how long each launch takes, for the kernel report. Nothing here is measured.
#pragma once

#include "cuda/gpu_limits.h"
#include "plan/plan.h"

namespace modelc::cuda {

/// Adds to the details of each launch its roofline time: that of its arithmetic or of its memory
/// traffic at the GPU's peak rate, whichever is longer. Returns a remark on each launch that leaves
/// most of the GPU idle for long. Dynamic dimensions count only if they have a typical value.
std::vector<Remark> estimateLaunches(Call &call, const GpuModel &gpu);

} // namespace modelc::cuda
