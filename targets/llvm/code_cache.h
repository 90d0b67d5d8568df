// The on-disk cache behind --cache-dir. It keeps compiled code under a hash of all that went into
// it.
#pragma once

#include "llvm/content_hash.h"
#include "support/files.h"

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

namespace modelc::llvmgen {

/// Threads and processes may share a folder, since an entry appears atomically and has a checksum.
class CodeCache {
public:
  /// With no folder, it keeps nothing.
  explicit CodeCache(Path folder) : folder(std::move(folder)) {}

  /// What is kept under the key that `describe` hashes. If that is missing or damaged, what
  /// `compile` returns, which is then kept.
  std::string fetch(const std::function<void(ContentHash &)> &describe,
                    const std::function<std::string()> &compile);

  int hits() const { return hitCount; }
  int misses() const { return missCount; }
  /// Why an entry could not be kept, if one could not.
  const std::optional<Error> &failure() const { return firstFailure; }

private:
  void keep(const std::string &key, const std::string &code);

  Path folder;
  std::atomic<int> hitCount = 0;
  std::atomic<int> missCount = 0;
  std::once_flag failed;
  std::optional<Error> firstFailure;
};

} // namespace modelc::llvmgen
