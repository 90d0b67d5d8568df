#include "support/file_formats.h"

#include <algorithm>
#include <cstdint>

namespace modelc {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view fromPyTorch = "export the network with torch.onnx.export";
constexpr std::string_view fromTensorFlow = "convert it with tf2onnx";
constexpr std::string_view fromFramework =
    "it holds only weights; export the network from its framework, as optimum-cli does";
constexpr std::string_view fromSource = "give the model that it was compiled from";
constexpr std::string_view asInput = "tensors are given with --input";

struct Magic {
  size_t offset;
  std::string_view bytes;
  FileFormat format;
};

constexpr Magic magics[] = {
    {0, "version https://git-lfs", {"a Git LFS pointer", "run 'git lfs pull' in the repository"}},
    {0, "\x1f\x8b", {"a gzip archive", "unpack it with gunzip, or with tar for a .tar.gz"}},
    {0, "BZh", {"a bzip2 archive", "unpack it with bunzip2"}},
    {0, "\xfd\x37zXZ", {"an xz archive", "unpack it with unxz"}},
    {0, "\x28\xb5\x2f\xfd", {"a Zstandard archive", "unpack it with unzstd"}},
    {0, "7z\xbc\xaf", {"a 7-Zip archive", "unpack it"}},
    {257, "ustar", {"a tar archive", "unpack it with tar"}},
    {4, "ORTM", {"an ONNX Runtime .ort file", "", "use the .onnx file that it was converted from"}},
    {4, "TFL3", {"a TensorFlow Lite model", "", fromTensorFlow}},
    {0, "\x89HDF", {"an HDF5 file, such as a Keras model", "", fromTensorFlow}},
    {0, "GGUF", {"a GGUF file", "", fromFramework}},
    {4, "\0\0\0\0{"sv, {"a safetensors file", "", fromFramework}},
    {0, "\x93NUMPY", {"a NumPy .npy array", "", asInput}},
    {0, "\177ELF", {"an ELF library or program", "", fromSource}},
    {0, "!<arch>\n", {"a static library", "", fromSource, true}},
    {0, "\0asm"sv, {"a WebAssembly module", "", fromSource, true}},
    {0, "MODELCW\n", {"a modelc weights file", "", fromSource}},
    {0, "\x89PNG", {"a PNG image"}},
    {0, "\xff\xd8\xff", {"a JPEG image"}},
    {8, "WAVEfmt", {"a WAV sound"}}};

/// A zip archive starts with the header of its first member, which has that member's name.
FileFormat recognizeZip(std::string_view contents) {
  constexpr size_t nameLengthOffset = 26, nameOffset = 30;
  const std::string_view firstName =
      contents.size() < nameOffset
          ? ""sv
          : contents.substr(nameOffset, static_cast<uint8_t>(contents[nameLengthOffset]));
  if (firstName.ends_with(".npy"))
    return {"a NumPy .npz archive", "", asInput};
  return {"a zip archive, such as a PyTorch checkpoint", "",
          "unpack it, or export the network with torch.onnx.export"};
}

bool isText(std::string_view start) {
  return std::ranges::none_of(
      start, [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; });
}

FileFormat recognizeText(std::string_view start) {
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n\xef\xbb\xbf"), start.size()));
  if (start.starts_with('{') || start.starts_with('['))
    return {"a JSON file", "", "if it is a model that onnx.save wrote, save it again as *.onnx"};
  if (start.starts_with("ir_version"))
    return {"a text Protobuf", "", "read it with onnx.load, and save it as *.onnx"};
  if (!start.starts_with('<'))
    return {"a text file", "", "if it is ONNX's text syntax, name it *.onnxtxt"};
  if (start.contains("ir_version"))
    return {"a text file", "", "it looks like ONNX's text syntax, so name it *.onnxtxt"};
  if (start.starts_with("<?xml"))
    return {"an XML file, such as an OpenVINO model or a server's error"};
  return {"an HTML page", "download the raw file, not the page that shows it"};
}

} // namespace

std::optional<FileFormat> recognizeFormat(std::string_view contents) {
  constexpr size_t startBytes = 1024;
  const std::string_view start = contents.substr(0, startBytes);
  if (start.empty())
    return std::nullopt;
  for (const auto &[offset, bytes, format] : magics)
    if (start.size() > offset && start.substr(offset).starts_with(bytes))
      return format;
  if (start.starts_with("PK\x03\x04"))
    return recognizeZip(contents);
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
    return FileFormat{"a Python pickle, such as a PyTorch checkpoint", "", fromPyTorch};
  if (isText(start))
    return recognizeText(start);
  // A GraphDef starts with its list of nodes, and a SavedModel with its version, 1.
  if ((start.starts_with('\n') && (start.contains("Placeholder") || start.contains("Const"))) ||
      (start.starts_with("\x08\x01\x12") && contents.contains("serving_default")))
    return FileFormat{"a TensorFlow graph", "", fromTensorFlow};
  return std::nullopt;
}

} // namespace modelc
