#include "cuda/simulator/access_trace.h"

#include <algorithm>
#include <cstdint>
#include <set>

namespace modelc::cuda::simulation {
namespace {

constexpr uintptr_t sectorBytes = 32;
constexpr uintptr_t bankBytes = 4, bankCount = 32;

using Lanes = std::map<unsigned, Access>;

uintptr_t startOf(const Access &access) { return reinterpret_cast<uintptr_t>(access.address); }

void addSectors(const Lanes &lanes, SectorUse &use) {
  // Accesses of one instruction are equally wide and aligned, so they coincide or are apart.
  std::set<uintptr_t> starts, sectors;
  for (const auto &[lane, access] : lanes) {
    if (access.bytes == 0 || !starts.insert(startOf(access)).second)
      continue;
    use.usedBytes += access.bytes;
    use.touchedBytes += sectors.insert(startOf(access) / sectorBytes).second ? sectorBytes : 0;
  }
}

/// The banks serve 128 bytes at a time: the whole warp, or half or a quarter of it if its accesses
/// are wider than a word. Lanes that want the same word share it.
int bankConflictOf(const Lanes &lanes) {
  std::map<std::pair<unsigned, uintptr_t>, std::set<uintptr_t>> wordsByPhaseAndBank;
  size_t worst = 1;
  for (const auto &[lane, access] : lanes) {
    const uintptr_t words = std::max<uintptr_t>(access.bytes / bankBytes, 1),
                    first = startOf(access) / bankBytes;
    for (uintptr_t word = first; word < first + words; ++word) {
      std::set<uintptr_t> &wanted =
          wordsByPhaseAndBank[{lane * words / bankCount, word % bankCount}];
      wanted.insert(word);
      worst = std::max(worst, wanted.size());
    }
  }
  return static_cast<int>(worst);
}

} // namespace

void AccessTrace::note(unsigned thread, Access access, int line) {
  const int repeat = repeats[thread][{line, access.kind}]++;
  instructions[{thread / lanesPerWarp, syncCounts[thread], line, access.kind, repeat}]
              [thread % lanesPerWarp] = access;
}

void AccessTrace::noteSync(unsigned thread, bool multiplies) {
  if (multiplies)
    lastProducts[thread / lanesPerWarp] = syncCounts[thread];
  ++syncCounts[thread];
  repeats[thread].clear();
}

void AccessTrace::addTo(AccessReport &report) const {
  for (const auto &[instruction, lanes] : instructions) {
    if (instruction.kind == Access::Kind::Shared) {
      report.worstBankConflict = std::max(report.worstBankConflict, bankConflictOf(lanes));
      continue;
    }
    const bool isLoad = instruction.kind == Access::Kind::GlobalLoad;
    addSectors(lanes, isLoad ? report.loads : report.stores);
    if (const auto last = lastProducts.find(instruction.warp);
        isLoad && last != lastProducts.end() && instruction.sync <= last->second)
      addSectors(lanes, report.mainLoopLoads);
  }
}

} // namespace modelc::cuda::simulation
