// Records kernel launches with their arguments, so that they can be held back and replayed as a
// CUDA graph.
#pragma once

#include "runtime/cuda/cuda_device.h"

namespace modelc::runtime {

/// Kernel launches in order, as plain words.
class LaunchList : Immovable {
public:
  /// A kernel's parameters may take 4 kB on every architecture.
  static constexpr int64_t mostArguments = 512;

  /// Its arguments follow it.
  struct Launch {
    int64_t kernel;
    int64_t blocks;
    int64_t threads;
    int64_t argumentCount;

    const int64_t *arguments() const { return &argumentCount + 1; }
    int64_t *arguments() { return &argumentCount + 1; }
    const Launch *next() const {
      return reinterpret_cast<const Launch *>(arguments() + argumentCount);
    }
    /// In its grid and its arguments. The other must be of the same kernel.
    bool equals(const Launch &other) const;
    /// As the driver takes it. `parameters` gets the address of each argument.
    CudaKernelNode describe(const CudaDevice &device, void *(&parameters)[mostArguments]) const;
  };

  Status allocate(int64_t wordCount, ModelcError *error);
  /// False if there is no room.
  bool append(const Launch &launch, const int64_t *arguments);
  /// `other` must fit.
  void assign(const LaunchList &other);
  void clear() { usedWords = launchCount = 0; }

  int64_t size() const { return launchCount; }
  int64_t wordCount() const { return usedWords; }
  const Launch *begin() const { return reinterpret_cast<const Launch *>(words.data()); }
  const Launch *end() const { return reinterpret_cast<const Launch *>(words.data() + usedWords); }

  /// Null if there is none.
  Launch *last() {
    return launchCount > 0 ? reinterpret_cast<Launch *>(&words[lastStart]) : nullptr;
  }

  /// How much two lists have in common. Each includes those before it.
  enum class Likeness : uint8_t { None, Kernels, Grids, Arguments };
  Likeness likenessTo(const LaunchList &other) const;
  /// Of the kernels and their grids. Never 0.
  uint64_t hashOfGrids() const;

private:
  Array<int64_t> words;
  int64_t capacity = 0;
  int64_t usedWords = 0;
  int64_t launchCount = 0;
  int64_t lastStart = 0;
};

} // namespace modelc::runtime
