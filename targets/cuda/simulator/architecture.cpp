#include "cuda/simulator/architecture.h"

#include "cuda/simulator/driver_error.h"
#include "support/error.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace modelc::cuda::simulation {
namespace {

// NVIDIA does not document the fatbin container. This is its layout in nvcc's output, against which
// a test checks it: a header, then entries that are each a header and a payload.

constexpr uint32_t fatbinMagic = 0xba55ed50;

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t headerBytes;
  uint64_t entriesBytes;
};

struct EntryHeader {
  static constexpr uint16_t ptx = 1;
  static constexpr uint16_t machineCode = 2;

  uint16_t kind;
  uint16_t version;
  uint32_t headerBytes;
  uint64_t payloadBytes;
  uint32_t unused[3];
  int32_t architecture;
};

template <class T> T read(const void *image, uint64_t offset) {
  T value;
  std::memcpy(&value, static_cast<const std::byte *>(image) + offset, sizeof value);
  return value;
}

/// PTX runs on any later GPU; machine code only on a later one of the same major version.
bool runsOn(const EntryHeader &entry, Architecture gpu) {
  const Architecture built{entry.architecture};
  if (built.number > gpu.number)
    return false;
  return entry.kind == EntryHeader::ptx ||
         (entry.kind == EntryHeader::machineCode && built.majorVersion() == gpu.majorVersion());
}

/// `available` is how many bytes may be read.
std::vector<EntryHeader> entriesOf(const void *image, uint64_t available = UINT64_MAX) {
  const auto header = read<FatbinHeader>(image, 0);
  const uint64_t end = std::min(header.headerBytes + header.entriesBytes, available);
  std::vector<EntryHeader> entries;
  for (uint64_t offset = header.headerBytes; offset < end;) {
    const uint64_t left = end - offset;
    const auto entry =
        left < sizeof(EntryHeader) ? EntryHeader{} : read<EntryHeader>(image, offset);
    if (entry.headerBytes < sizeof entry || entry.headerBytes > left ||
        entry.payloadBytes > left - entry.headerBytes)
      throw DriverError(Result::InvalidImage, "the fatbin is damaged at byte {}", offset);
    entries.push_back(entry);
    offset += entry.headerBytes + entry.payloadBytes;
  }
  return entries;
}

} // namespace

int Architecture::mostSharedBytes() const {
  // As the CUDA Programming Guide lists them by compute capability.
  const int kibibytes = number < 70                    ? 48
                        : number < 75                  ? 96
                        : number < 80                  ? 64
                        : number == 80 || number == 87 ? 163
                        : number >= 90 && number < 120 ? 227
                                                       : 99;
  return kibibytes << 10;
}

std::set<int> architecturesIn(std::string_view file) {
  // The magic number, version 1, and the header's size.
  constexpr std::string_view start("\x50\xed\x55\xba\x01\x00\x10\x00", 8);
  file.remove_prefix(std::min(file.find(start), file.size()));
  if (file.size() < sizeof(FatbinHeader))
    return {};
  try {
    std::set<int> numbers;
    for (const EntryHeader &entry : entriesOf(file.data(), file.size()))
      numbers.insert(entry.architecture);
    return numbers;
  } catch (const DriverError &) { // Loading the image reports it.
    return {};
  }
}

Architecture parseArchitecture(std::string_view name) {
  constexpr std::string_view prefix = "sm_";
  const int64_t number =
      name.starts_with(prefix) ? parseInteger(name.substr(prefix.size())).value_or(0) : 0;
  if (number < 50 || number > 999)
    throw usageError("cannot simulate '{}': expected a GPU architecture from sm_50 on, like sm_80",
                     printable(name));
  return {static_cast<int>(number)};
}

void checkImage(const void *image, Architecture gpu) {
  // Byte by byte, because an image that is not a fatbin may be shorter than the magic number.
  for (size_t i = 0; i < sizeof fatbinMagic; ++i)
    if (read<uint8_t>(image, i) != read<uint8_t>(&fatbinMagic, i))
      return;

  std::vector<std::string> contents;
  for (const EntryHeader &entry : entriesOf(image)) {
    if (runsOn(entry, gpu))
      return;
    contents.push_back(fmt::format("{}_{}", entry.kind == EntryHeader::ptx ? "compute" : "sm",
                                   entry.architecture));
  }
  throw DriverError(Result::NoBinaryForGpu,
                    "the fatbin has no code that runs on sm_{}; it holds {}", gpu.number,
                    fmt::join(contents, ", "));
}

} // namespace modelc::cuda::simulation
