// Reads NumPy's .npz files, which are zip archives of .npy files.
#pragma once

#include "ir/tensor/tensor.h"
#include "support/files.h"

#include <miniz.h>

#include <map>
#include <string>
#include <string_view>

namespace modelc {

bool hasZipMagic(std::string_view contents);

/// What numpy.savez and numpy.savez_compressed write. Every failure is a usage error.
class NpzFile {
public:
  /// Reads only the names.
  explicit NpzFile(const Path &file);
  NpzFile(const NpzFile &) = delete;
  NpzFile &operator=(const NpzFile &) = delete;
  ~NpzFile() { mz_zip_reader_end(&archive); }

  bool contains(const std::string &name) const { return members.contains(name); }
  /// "x.npz holds 'a', 'b'".
  std::string listing() const;
  Tensor read(const std::string &name) const;

private:
  Path file;
  MappedFile mapped;
  mutable mz_zip_archive archive{}; ///< Reading records its last error here.
  std::map<std::string, mz_uint> members;
};

} // namespace modelc
