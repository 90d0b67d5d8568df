#include "runner/npz.h"

#include "runner/npy.h"
#include "support/error.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <memory>
#include <ranges>

namespace modelc {
namespace {

Error lastError(mz_zip_archive &archive) {
  switch (mz_zip_get_last_error(&archive)) {
  case MZ_ZIP_UNSUPPORTED_ENCRYPTION:
  case MZ_ZIP_UNSUPPORTED_METHOD:
    return usageError("it is encrypted, or compressed by another method than deflate")
        .withNote("save it with numpy.savez or numpy.savez_compressed");
  case MZ_ZIP_ALLOC_FAILED:
    return usageError("the size that the zip archive gives does not fit in memory");
  default:
    return usageError("the zip archive is truncated or damaged").withNote("copy or save it again");
  }
}

std::string memberName(mz_zip_archive &archive, mz_uint index) {
  std::string name(mz_zip_reader_get_filename(&archive, index, nullptr, 0), '\0');
  mz_zip_reader_get_filename(&archive, index, name.data(), name.size());
  name.pop_back(); // The terminator.
  return name;
}

} // namespace

bool hasZipMagic(std::string_view contents) {
  // The second starts an archive with no members.
  return contents.starts_with("PK\x03\x04") || contents.starts_with("PK\x05\x06");
}

NpzFile::NpzFile(const Path &file) : file(file), mapped(file, ErrorKind::Usage) {
  const std::string_view contents = mapped.text();
  if (!hasZipMagic(contents))
    throw wrongFormat("a .npz archive", contents).within(file.string());
  if (mz_zip_reader_init_mem(&archive, contents.data(), contents.size(), 0) == 0)
    throw lastError(archive).within(file.string());
  constexpr std::string_view suffix = ".npy";
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&archive); ++index)
    if (const std::string name = memberName(archive, index); name.ends_with(suffix))
      members[name.substr(0, name.size() - suffix.size())] = index;
}

std::string NpzFile::listing() const {
  if (members.empty())
    return fmt::format("{} holds no arrays", file.string());
  const auto names = members | std::views::keys |
                     std::views::transform([](const std::string &name) { return printable(name); });
  return fmt::format("{} holds '{}'", file.string(), fmt::join(names, "', '"));
}

Tensor NpzFile::read(const std::string &name) const {
  if (!contains(name))
    throw usageError("{}: the .npz archive has no array '{}'", file.string(), printable(name))
        .withNote(listing());
  try {
    size_t size = 0;
    const std::unique_ptr<void, decltype(&mz_free)> data(
        mz_zip_reader_extract_to_heap(&archive, members.at(name), &size, 0), mz_free);
    if (!data)
      throw lastError(archive);
    return parseNpy({static_cast<const char *>(data.get()), size});
  } catch (const Error &error) {
    throw error.within(fmt::format("{}: array '{}'", file.string(), printable(name)));
  }
}

} // namespace modelc
