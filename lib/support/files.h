// Reads, maps and writes files and makes temporary folders, reporting each failure as an Error.
#pragma once

#include "support/error.h"

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace modelc {

using Path = std::filesystem::path;

/// A whole file, mapped read-only.
class MappedFile {
public:
  /// Failure is an error of kind `blame`: a missing model and a missing input differ in exit code.
  MappedFile(const Path &path, ErrorKind blame);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte *>(data), size}; }
  std::string_view text() const { return {static_cast<const char *>(data), size}; }
  /// Takes a part of it out of the process's memory. Reading that again brings it back.
  void release(std::span<const std::byte> part) const;

private:
  void *data = nullptr;
  size_t size = 0;
};

/// Writes a new file piece by piece. Every failure is an environment error.
class FileWriter {
public:
  explicit FileWriter(Path path);
  FileWriter(const FileWriter &) = delete;
  FileWriter &operator=(const FileWriter &) = delete;
  ~FileWriter();

  void write(std::span<const std::byte> bytes);
  size_t position() const { return written; }
  /// Writes zeros until the file is `position` bytes long.
  void padTo(size_t position);
  /// Call this last: a network file system may report a full disk only here.
  void close();

private:
  Path path;
  int descriptor;
  size_t written = 0;
};

std::string readFile(const Path &path, ErrorKind blame = ErrorKind::Environment);
void writeFile(const Path &path, std::string_view contents);
void createDirectories(const Path &path);
/// Atomically replaces `to`, which must be on the same file system.
void renameFile(const Path &from, const Path &to);

/// A fresh folder that is removed, with its contents, on destruction.
class TemporaryDirectory {
public:
  /// Inside the system's folder for temporary files.
  TemporaryDirectory();
  explicit TemporaryDirectory(const Path &parent);
  TemporaryDirectory(const TemporaryDirectory &) = delete;
  TemporaryDirectory &operator=(const TemporaryDirectory &) = delete;
  ~TemporaryDirectory();

  const Path &path() const { return folder; }
  Path operator/(const Path &name) const { return folder / name; }

private:
  Path folder;
};

} // namespace modelc
