#include "llvm/file_hash.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>

namespace modelc::llvmgen {

std::string sha256Of(const Path &file, const std::stop_token &stop) {
  constexpr size_t pieceBytes = size_t{4} << 20;
  const MappedFile mapped(file, ErrorKind::Environment);
  llvm::SHA256 hash;
  for (size_t start = 0; start < mapped.text().size(); start += pieceBytes) {
    if (stop.stop_requested())
      return "";
    const std::string_view piece = mapped.text().substr(start, pieceBytes);
    hash.update(piece);
    mapped.release(std::as_bytes(std::span(piece)));
  }
  return llvm::toHex(hash.final(), true);
}

} // namespace modelc::llvmgen
