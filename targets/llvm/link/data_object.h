// Writes data straight into an ELF object file, so that weights never pass through LLVM.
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

void writeDataObject(const Path &file, Architecture architecture,
                     const std::vector<DataSymbol> &symbols);

} // namespace modelc::llvmgen
