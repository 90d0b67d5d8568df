// Reads zip archives, which is what NumPy's .npz files are.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace modelc {

bool hasZipMagic(std::string_view contents);

/// Takes stored and deflated members, with or without zip64. Every failure is a usage error.
class ZipArchive {
public:
  struct Member {
    uint64_t headerOffset = 0;
    uint64_t storedBytes = 0;
    uint64_t bytes = 0;
    uint32_t checksum = 0;
    uint16_t flags = 0;
    uint16_t method = 0;
  };

  /// Reads only the directory. `contents` must outlive this.
  explicit ZipArchive(std::string_view contents);

  const std::map<std::string, Member> &members() const { return directory; }
  std::string extract(const Member &member) const;

private:
  std::string_view contents;
  std::map<std::string, Member> directory;
};

} // namespace modelc
