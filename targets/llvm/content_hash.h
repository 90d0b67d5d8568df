// The cryptographic hash (BLAKE3) that identifies cache entries and weights files.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace llvm {
class BLAKE3; // NOLINT(readability-identifier-naming)
} // namespace llvm

namespace modelc::llvmgen {

/// Hashes a list of pieces. Their boundaries count: "ab", "c" differs from "a", "bc".
class ContentHash {
public:
  ContentHash();
  ContentHash(const ContentHash &) = delete;
  ContentHash &operator=(const ContentHash &) = delete;
  ~ContentHash();

  ContentHash &add(std::span<const std::byte> piece);
  ContentHash &add(std::string_view piece) { return add(std::as_bytes(std::span(piece))); }

  static constexpr size_t digitCount = 64;
  /// In hexadecimal.
  std::string digits() const;

private:
  std::unique_ptr<llvm::BLAKE3> state;
};

} // namespace modelc::llvmgen
