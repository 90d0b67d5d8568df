#include "runtime/cpu/cpu_features.h"

#include "runtime/cpu/feature_tables.h"
#include "runtime/linux/words.h"

namespace modelc::runtime {
namespace {

#ifdef __x86_64__

using x86::features;

uint32_t cpuid(uint32_t leaf, uint32_t subleaf, x86::Register word) {
  uint32_t words[4];
  asm("cpuid"
      : "=a"(words[x86::Eax]), "=b"(words[x86::Ebx]), "=c"(words[x86::Ecx]), "=d"(words[x86::Edx])
      : "a"(leaf), "c"(subleaf));
  return words[word];
}

uint32_t savedState() {
  constexpr uint32_t hasXgetbv = 1U << 27;
  if (!(cpuid(1, 0, x86::Ecx) & hasXgetbv))
    return x86::Legacy;
  uint32_t state = 0;
  asm volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  return state;
}

/// Zen 3 has the other models of its family.
bool isZen4() {
  constexpr uint32_t amd = 0x68747541; // The start of "AuthenticAMD".
  const uint32_t signature = cpuid(1, 0, x86::Eax);
  const uint32_t family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  const uint32_t series = signature >> 16 & 0xf; // The model's upper digit.
  return cpuid(x86::vendorLeaf, 0, x86::Ebx) == amd && family == 0x19 &&
         (series == 1 || series >= 6);
}

bool isPresent(const x86::Feature &feature) {
  if (feature.leaf == x86::vendorLeaf)
    return isZen4();
  const uint32_t lastLeaf = cpuid(feature.leaf & x86::extendedLeaves, 0, x86::Eax);
  return feature.leaf <= lastLeaf &&
         (cpuid(feature.leaf, feature.subleaf, feature.word) >> feature.bit & 1) &&
         (savedState() & feature.state) == feature.state;
}

#else

using aarch64::features;

bool isPresent(const aarch64::Feature &feature) {
  return libc::getauxval(feature.word) >> feature.bit & 1;
}

#endif

constexpr size_t featureCount = sizeof features / sizeof features[0];
static_assert(featureCount <= 64);

} // namespace

bool CpuFeatures::has(size_t feature) {
  const uint64_t bit = uint64_t{1} << feature;
  if (!(asked & bit) && isPresent(features[feature]))
    present |= bit;
  asked |= bit;
  return present & bit;
}

Text CpuFeatures::missingFrom(const char *wanted) {
  Text missing;
  while (*wanted != '\0') {
    const Word name = takeWord(wanted, ",");
    for (size_t i = 0; i < featureCount; ++i)
      if (name == features[i].name && !has(i))
        missing.append("{}{}", *missing.get() ? ", " : "", features[i].name);
  }
  return missing;
}

} // namespace modelc::runtime
