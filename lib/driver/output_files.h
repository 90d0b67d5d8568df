// Writes a compilation's files to a staging folder and then renames them into place, so that a
// build that fails or is killed leaves no partial file.
#pragma once

#include "support/files.h"

#include <optional>
#include <vector>

namespace modelc {

/// An exclusive advisory lock on a folder, which ends with its process. If the file system has no
/// such locks, or the wait is too long, no lock is taken.
class FolderLock {
public:
  enum class Wait : uint8_t { No, Yes };

  FolderLock(const Path &folder, Wait wait);
  FolderLock(const FolderLock &) = delete;
  FolderLock &operator=(const FolderLock &) = delete;
  ~FolderLock();

  bool isHeld() const { return held; }

private:
  int descriptor;
  bool held = false;
};

/// A library and the files beside it. They appear only on publish().
class OutputFiles {
public:
  /// Also removes what a build that was killed has left in the folder.
  explicit OutputFiles(const Path &library);

  /// Where to write NAME plus `extension`.
  Path add(std::string_view extension);
  /// Makes publish() remove NAME plus `extension` if that starts with `signature`.
  void retire(std::string_view extension, std::string signature);
  /// Renames each file into place, in the order they were added. A lock on the folder keeps
  /// concurrent builds from leaving a mix of their files.
  void publish();

private:
  Path folder;
  std::string name;
  std::optional<TemporaryDirectory> staging;
  /// Tells other builds that `staging` is in use.
  std::optional<FolderLock> stagingLock;
  std::vector<Path> files;
  std::vector<std::pair<Path, std::string>> retired;
};

} // namespace modelc
