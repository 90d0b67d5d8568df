// How to launch the kernel that copies within the GPU. Its source is cuda/codegen/move.cuh.
#pragma once

#include <cstdint>

namespace modelc::runtime {

inline constexpr const char *moveKernelName = "move_bytes";
inline constexpr int64_t threadsPerMovingBlock = 128;
inline constexpr int64_t bytesPerMovingBlock = threadsPerMovingBlock * 16;

} // namespace modelc::runtime
