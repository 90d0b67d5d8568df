#include "runtime/cuda/cuda_launches.h"

#include "runtime/linux/libc.h"

namespace modelc::runtime {

bool LaunchList::Launch::equals(const Launch &other) const {
  return blocks == other.blocks &&
         libc::memcmp(arguments(), other.arguments(), argumentCount * sizeof(int64_t)) == 0;
}

CudaKernelNode LaunchList::Launch::describe(const CudaDevice &device,
                                            void *(&parameters)[mostArguments]) const {
  for (int64_t i = 0; i < argumentCount; ++i)
    parameters[i] = const_cast<int64_t *>(arguments() + i);
  return {.function = device.kernel(kernel),
          .grid = {static_cast<unsigned>(blocks), 1, 1},
          .block = {static_cast<unsigned>(threads), 1, 1},
          .sharedBytes = static_cast<unsigned>(CudaDevice::sharedBytes(kernel)),
          .parameters = parameters};
}

Status LaunchList::allocate(int64_t wordCount, ModelcError *error) {
  capacity = wordCount;
  return words.allocate(wordCount, error);
}

bool LaunchList::append(const Launch &launch, const int64_t *arguments) {
  constexpr int64_t headWords = sizeof launch / sizeof(int64_t);
  if (usedWords + headWords + launch.argumentCount > capacity)
    return false;
  libc::memcpy(&words[usedWords], &launch, sizeof launch);
  libc::memcpy(&words[usedWords + headWords], arguments, launch.argumentCount * sizeof(int64_t));
  lastStart = usedWords;
  usedWords += headWords + launch.argumentCount;
  ++launchCount;
  return true;
}

void LaunchList::assign(const LaunchList &other) {
  libc::memcpy(words.data(), other.words.data(), other.usedWords * sizeof(int64_t));
  usedWords = other.usedWords;
  launchCount = other.launchCount;
  lastStart = other.lastStart;
}

LaunchList::Likeness LaunchList::likenessTo(const LaunchList &other) const {
  if (usedWords != other.usedWords)
    return Likeness::None;
  Likeness likeness = Likeness::Arguments;
  for (const Launch *a = begin(), *b = other.begin(); a != end(); a = a->next(), b = b->next()) {
    if (a->kernel != b->kernel)
      return Likeness::None;
    if (a->blocks != b->blocks)
      likeness = Likeness::Kernels;
    else if (likeness == Likeness::Arguments && !a->equals(*b))
      likeness = Likeness::Grids;
  }
  return likeness;
}

uint64_t LaunchList::hashOfGrids() const {
  constexpr uint64_t prime = 0x100000001b3; // That of FNV.
  uint64_t hash = 1;
  for (const Launch *launch = begin(); launch != end(); launch = launch->next())
    hash = ((((hash * prime) + launch->kernel) * prime) + launch->blocks) * prime;
  return hash | (uint64_t{1} << 63);
}

} // namespace modelc::runtime
