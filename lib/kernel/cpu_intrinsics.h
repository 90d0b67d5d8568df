// What an Intrinsic of a CPU kernel may call.
#pragma once

namespace modelc {

/// Leaves nothing in the vector registers. LLVM otherwise keeps an epilogue's constants there, and
/// spills a microkernel's sums to make room.
inline constexpr const char *freeVectorRegisters = "freeVectorRegisters";

} // namespace modelc
