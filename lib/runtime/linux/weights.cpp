#include "runtime/core/weights.h"

#include "runtime/core/host_memory.h"
#include "runtime/linux/libc.h"

namespace modelc::runtime {
namespace {

constexpr int64_t longestPath = 4096;

/// `path` has a slash, and room for the name.
void replaceFileName(char *path, const char *name) {
  libc::memcpy(libc::strrchr(path, '/') + 1, name, libc::strcspn(name, "") + 1);
}

/// Writes the absolute path that the library was loaded by, whatever the current folder is now.
/// For a static library in a program, that is the program's.
bool findOwnPath(char *path) {
  libc::SymbolInfo symbol;
  void *library = nullptr;
  if (libc::dladdr1(&modelcProgram, &symbol, &library, libc::rtldDlLinkMap) == 0 ||
      *static_cast<libc::LinkMap *>(library)->name == '\0')
    return libc::realpath("/proc/self/exe", path) != nullptr;
  if (libc::dlinfo(library, libc::rtldDiOrigin, path) != 0)
    return false;
  libc::memcpy(path + libc::strcspn(path, ""), "/", sizeof "/");
  const char *slash = libc::strrchr(symbol.file, '/');
  replaceFileName(path, slash ? slash + 1 : symbol.file);
  return true;
}

} // namespace

Weights::~Weights() {
  if (mapping)
    libc::munmap(mapping, mappedBytes);
}

Status Weights::open(const char *path, ModelcError *error) {
  const char *name = modelcProgram.weightsFile;
  if (*name == 0) {
    starts[Host] = modelcProgram.weights[Host];
    starts[Cuda] = modelcProgram.weights[Cuda];
    return MODELC_OK;
  }
  if (path)
    return map(path, error);

  const size_t capacity = 2 * longestPath + libc::strcspn(name, "");
  Array<char> given, resolved;
  MODELC_TRY(given.allocate(capacity, error));
  MODELC_TRY(resolved.allocate(capacity, error));
  if (!findOwnPath(given.data()))
    return fail(error, MODELC_BAD_WEIGHTS,
                "cannot tell where the library is, to find '{}' beside it", name);
  const bool resolves = libc::realpath(given.data(), resolved.data()) != nullptr;
  replaceFileName(given.data(), name);
  // The library may have been loaded through a link from another folder.
  if (resolves && libc::access(given.data(), libc::accessExists) != 0) {
    replaceFileName(resolved.data(), name);
    return map(resolved.data(), error);
  }
  return map(given.data(), error);
}

Status Weights::map(const char *path, ModelcError *error) {
  const int64_t hostStart = roundUp<int64_t>(sizeof(WeightsHeader), bufferAlignment);
  const int64_t cudaStart = roundUp(hostStart + modelcProgram.weightsBytes[Host], bufferAlignment);
  const int64_t bytes = cudaStart + modelcProgram.weightsBytes[Cuda];
  const int file = libc::open(path, libc::openReadOnlyCloseOnExec);
  if (file < 0)
    return fail(error, MODELC_BAD_WEIGHTS, "cannot read the weights file '{}': {}", path,
                libc::strerror(*libc::__errno_location()));
  WeightsHeader expected, found;
  libc::memcpy(expected.hash, modelcProgram.weightsHash, sizeof expected.hash);
  const bool isOurs = libc::read(file, &found, sizeof found) == sizeof found &&
                      libc::memcmp(&found, &expected, sizeof found) == 0;
  const int64_t actualBytes = libc::lseek(file, 0, libc::seekEnd);
  void *mapped = libc::mmap(nullptr, bytes, libc::protectRead, libc::mapPrivate, file, 0);
  libc::close(file);
  if (reinterpret_cast<intptr_t>(mapped) != libc::mapFailed) {
    mapping = mapped;
    mappedBytes = bytes;
  }

  if (!isOurs)
    return fail(
        error, MODELC_BAD_WEIGHTS,
        "'{}' is not this library's weights file: it belongs to another build, or is damaged",
        path);
  if (actualBytes != bytes)
    return fail(error, MODELC_BAD_WEIGHTS, "the weights file '{}' has {} bytes instead of {}", path,
                actualBytes, bytes);
  if (!mapping)
    return outOfHostMemory(error);
  starts[Host] = static_cast<const char *>(mapping) + hostStart;
  starts[Cuda] = static_cast<const char *>(mapping) + cudaStart;
  return MODELC_OK;
}

} // namespace modelc::runtime
