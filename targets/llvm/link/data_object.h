// Writes data straight into an ELF object file, and weights straight into the library, so that
// they never pass through LLVM or the linker.
#pragma once

#include "runtime/objects.h"
#include "support/files.h"

#include <vector>

namespace modelc::llvmgen {

/// Read-only bytes under a hidden symbol. Whatever no piece covers is zero.
struct DataSymbol {
  struct Piece {
    int64_t offset = 0;
    std::span<const std::byte> bytes;
  };
  std::string name;
  int64_t size = 0;
  /// In order of offset.
  std::vector<Piece> pieces;
};

/// Writes its bytes at the end of a file.
void writeSymbol(FileWriter &writer, const DataSymbol &symbol);

/// The section that holds the weights, and the linker script that gives it the last segment.
inline constexpr std::string_view weightsSection = ".weights";
inline constexpr std::string_view weightsScript =
    "SECTIONS { .weights : { *(.weights) } } INSERT AFTER .bss;\n";

/// Without this section, GNU ld makes a Linux program's stack executable. With it, it warns of each
/// object of a firmware's libc that has none.
inline constexpr std::string_view stackNoteSection = ".note.GNU-stack";

/// The weights only get room, since the linker would hold two copies of them in memory.
void writeDataObject(const Path &file, Architecture architecture,
                     const std::vector<DataSymbol> &symbols,
                     const std::vector<DataSymbol> &weights);

/// Copies a library that was linked with such an object, and fills in its weights.
void addWeights(const Path &linked, const std::vector<DataSymbol> &weights, const Path &library);

} // namespace modelc::llvmgen
