#include "onnx/file/external_data.h"

#include "support/text.h"

namespace modelc {
namespace {

namespace fs = std::filesystem;

bool climbsOut(const Path &relative) {
  return relative.empty() || relative.is_absolute() || *relative.lexically_normal().begin() == "..";
}

int64_t byteCount(const std::map<std::string, std::string> &keys, const std::string &key,
                  int64_t fallback) {
  if (!keys.contains(key))
    return fallback;
  const int64_t count = parseInteger(keys.at(key)).value_or(-1);
  if (count < 0)
    throw modelError("the {} of its external data, '{}', is not a number of bytes", key,
                     printable(keys.at(key)));
  return count;
}

} // namespace

Path ExternalData::resolve(const std::string &location) const {
  const auto outside = [&] {
    return modelError("its external data file '{}' is outside the model's folder",
                      printable(location))
        .withNote("put the file itself beside the model, and refer to it by a relative path");
  };
  if (location.contains('\0') || climbsOut(location))
    throw outside();

  const Path folder = fs::canonical(fs::absolute(modelFile).parent_path());
  std::error_code failure;
  Path file = fs::canonical(folder / location, failure);
  if (failure)
    throw modelError("cannot open its external data file '{}': {}", printable(location),
                     failure.message())
        .withNote("the weights are in a separate file, which must be copied along with the model");

  // In a Hugging Face cache, the model and its data are both links into one folder of blobs.
  if (climbsOut(file.lexically_relative(folder)) &&
      climbsOut(file.lexically_relative(fs::canonical(modelFile).parent_path())))
    throw outside();
  return file;
}

Tensor ExternalData::read(DType type, const Extents &extents,
                          const std::map<std::string, std::string> &keys) {
  if (!keys.contains("location") || keys.at("location").empty())
    throw modelError("its external data has no location");
  const std::string &location = keys.at("location");
  std::shared_ptr<const MappedFile> &file = files[location];
  if (!file) {
    file = std::make_shared<MappedFile>(resolve(location), ErrorKind::Model);
    if (onFile)
      onFile(modelFile.parent_path() / location);
  }

  const int64_t needed = packedByteCount(type, extents);
  const int64_t offset = byteCount(keys, "offset", 0);
  if (const int64_t length = byteCount(keys, "length", needed); length != needed)
    throw modelError("{}{} takes {} bytes, but its external data has {}", type, toString(extents),
                     needed, length);
  if (needed > std::ssize(file->bytes()) - offset)
    throw modelError("its {} bytes at offset {} run past the end of '{}', which has {}", needed,
                     offset, printable(location), file->bytes().size())
        .withNote("the file may be truncated, or a Git LFS pointer; download it again");
  return Tensor::fromPacked(type, extents, Tensor::inFile(file, offset, needed));
}

} // namespace modelc
