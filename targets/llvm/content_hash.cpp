#include "llvm/content_hash.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

namespace modelc::llvmgen {

ContentHash::ContentHash() : state(std::make_unique<llvm::BLAKE3>()) {}
ContentHash::~ContentHash() = default;

ContentHash &ContentHash::add(std::span<const std::byte> piece) {
  state->update(std::to_string(piece.size()) + ":");
  state->update(llvm::StringRef(reinterpret_cast<const char *>(piece.data()), piece.size()));
  return *this;
}

std::string ContentHash::digits() const { return llvm::toHex(state->result(), true); }

} // namespace modelc::llvmgen
