#include "llvm/code_cache.h"

namespace modelc::llvmgen {
namespace {

std::string checksumOf(std::string_view key, std::string_view code) {
  return ContentHash().add(key).add(code).digits();
}

/// An entry is its checksum and then its code.
std::optional<std::string> readEntry(const Path &file) try {
  const std::string entry = readFile(file);
  std::string code = entry.substr(std::min(entry.size(), ContentHash::digitCount));
  return entry.starts_with(checksumOf(file.filename().string(), code))
             ? std::optional(std::move(code))
             : std::nullopt;
} catch (const Error &) {
  return std::nullopt;
}

} // namespace

std::string CodeCache::fetch(const std::function<void(ContentHash &)> &describe,
                             const std::function<std::string()> &compile) {
  if (folder.empty())
    return compile();
  ContentHash hash;
  describe(hash.add("modelc " MODELC_VERSION));
  const std::string key = hash.digits();
  if (std::optional<std::string> kept = readEntry(folder / key)) {
    ++hitCount;
    return std::move(*kept);
  }
  ++missCount;
  std::string code = compile();
  try {
    keep(key, code);
  } catch (const Error &error) {
    std::call_once(failed, [&] { firstFailure = error.within("--cache-dir"); });
  }
  return code;
}

void CodeCache::keep(const std::string &key, const std::string &code) {
  createDirectories(folder);
  const TemporaryDirectory staging(folder);
  writeFile(staging / key, checksumOf(key, code) + code);
  renameFile(staging / key, folder / key);
}

} // namespace modelc::llvmgen
