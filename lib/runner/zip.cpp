// The records and their fields are those of PKWARE's APPNOTE.TXT.
#include "runner/zip.h"

#include "support/error.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <new>

namespace modelc {
namespace {

constexpr std::string_view localHeaderSignature = "PK\x03\x04";
constexpr std::string_view directoryEntrySignature = "PK\x01\x02";
constexpr std::string_view endSignature = "PK\x05\x06";
constexpr std::string_view zip64EndSignature = "PK\x06\x06";
constexpr std::string_view zip64LocatorSignature = "PK\x06\x07";
constexpr size_t endBytes = 22;
constexpr size_t zip64LocatorBytes = 20;
constexpr uint16_t zip64ExtraId = 1;
constexpr uint16_t encryptedFlag = 1;
constexpr uint16_t storedMethod = 0;
/// Deflate cannot do better, so a member that claims more is not given the memory.
constexpr uint64_t bestCompression = 1032;

Error damaged() {
  return usageError("the zip archive is truncated or damaged").withNote("copy or save it again");
}

/// Reads little-endian fields one after another.
class Reader {
public:
  explicit Reader(std::string_view bytes, uint64_t offset = 0) : rest(bytes) { take(offset); }

  bool isAtEnd() const { return rest.empty(); }

  std::string_view take(uint64_t count) {
    if (count > rest.size())
      throw damaged();
    const std::string_view front = rest.substr(0, count);
    rest.remove_prefix(count);
    return front;
  }

  template <class T> T read() {
    T value = 0;
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  void expect(std::string_view signature) {
    if (take(signature.size()) != signature)
      throw damaged();
  }

private:
  std::string_view rest;
};

std::string_view findDirectory(std::string_view contents) {
  if (contents.size() < endBytes)
    throw damaged();
  const size_t end = contents.rfind(endSignature, contents.size() - endBytes);
  Reader record(contents, end);
  if (end >= zip64LocatorBytes &&
      contents.substr(end - zip64LocatorBytes).starts_with(zip64LocatorSignature)) {
    record = Reader(contents, Reader(contents, end - zip64LocatorBytes + 8).read<uint64_t>());
    record.expect(zip64EndSignature);
    record.take(36); // Its size, versions, disks and counts.
    const auto bytes = record.read<uint64_t>();
    return Reader(contents, record.read<uint64_t>()).take(bytes);
  }
  record.take(12); // The signature, disks and counts.
  const auto bytes = record.read<uint32_t>();
  return Reader(contents, record.read<uint32_t>()).take(bytes);
}

/// A field of 32 bits that is all ones has its value in the zip64 extra field.
void widenFields(ZipArchive::Member &member, Reader extras) {
  while (!extras.isAtEnd()) {
    const auto id = extras.read<uint16_t>();
    Reader extra(extras.take(extras.read<uint16_t>()));
    if (id == zip64ExtraId)
      for (uint64_t *field : {&member.bytes, &member.storedBytes, &member.headerOffset})
        if (*field == UINT32_MAX)
          *field = extra.read<uint64_t>();
  }
}

std::pair<std::string, ZipArchive::Member> readEntry(Reader &entries) {
  ZipArchive::Member member;
  entries.expect(directoryEntrySignature);
  entries.take(4); // Versions.
  member.flags = entries.read<uint16_t>();
  member.method = entries.read<uint16_t>();
  entries.take(4); // The time.
  member.checksum = entries.read<uint32_t>();
  member.storedBytes = entries.read<uint32_t>();
  member.bytes = entries.read<uint32_t>();
  const auto nameBytes = entries.read<uint16_t>();
  const auto extraBytes = entries.read<uint16_t>();
  const auto commentBytes = entries.read<uint16_t>();
  entries.take(8); // The disk and attributes.
  member.headerOffset = entries.read<uint32_t>();
  const std::string name(entries.take(nameBytes));
  widenFields(member, Reader(entries.take(extraBytes)));
  entries.take(commentBytes);
  return {name, member};
}

std::string inflated(std::string_view deflated, uint64_t bytes) {
  if (bytes / bestCompression > deflated.size())
    throw damaged();
  std::string result(bytes, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef *>(deflated.data()),
                  .next_out = reinterpret_cast<Bytef *>(result.data())};
  // A negative window size means that there is no zlib header.
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    throw std::bad_alloc();
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = std::min<uint64_t>(deflated.size() - stream.total_in, UINT_MAX);
    stream.avail_out = std::min<uint64_t>(bytes - stream.total_out, UINT_MAX);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  if (status != Z_STREAM_END || stream.total_out != bytes)
    throw damaged();
  return result;
}

} // namespace

bool hasZipMagic(std::string_view contents) {
  return contents.starts_with(localHeaderSignature) || contents.starts_with(endSignature);
}

ZipArchive::ZipArchive(std::string_view contents) : contents(contents) {
  for (Reader entries(findDirectory(contents)); !entries.isAtEnd();)
    directory.insert(readEntry(entries));
}

std::string ZipArchive::extract(const Member &member) const {
  if ((member.flags & encryptedFlag) != 0 ||
      (member.method != storedMethod && member.method != Z_DEFLATED))
    throw usageError("it is encrypted, or compressed by another method than deflate")
        .withNote("save it with numpy.savez or numpy.savez_compressed");
  Reader header(contents, member.headerOffset);
  header.expect(localHeaderSignature);
  header.take(22); // What the directory repeats.
  const auto nameBytes = header.read<uint16_t>();
  header.take(nameBytes + header.read<uint16_t>());
  const std::string_view stored = header.take(member.storedBytes);
  std::string data =
      member.method == storedMethod ? std::string(stored) : inflated(stored, member.bytes);
  if (crc32_z(0, reinterpret_cast<const Bytef *>(data.data()), data.size()) != member.checksum)
    throw damaged();
  return data;
}

} // namespace modelc
