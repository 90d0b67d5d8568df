// Owning wrappers around dlopen and dlsym.
#pragma once

#include "support/files.h"

#include <dlfcn.h>
#include <memory>

namespace modelc::cuda::simulation {

struct LibraryCloser {
  void operator()(void *handle) const { dlclose(handle); }
};

using SharedLibrary = std::unique_ptr<void, LibraryCloser>;

inline SharedLibrary openLibrary(const Path &path) {
  SharedLibrary library(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!library)
    throw environmentError("the CUDA simulator cannot load {}", dlerror())
        .withNote("if the folder for temporary files is mounted noexec, set TMPDIR to another");
  return library;
}

/// Null if the library exports no such variable.
template <class T> T *findVariable(const SharedLibrary &library, const std::string &name) {
  return static_cast<T *>(dlsym(library.get(), name.c_str()));
}

} // namespace modelc::cuda::simulation
