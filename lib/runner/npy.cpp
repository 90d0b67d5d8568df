#include "runner/npy.h"

#include "ir/tensor/string_tensor.h"
#include "support/concat.h"
#include "support/file_formats.h"
#include "support/scanner.h"
#include "support/text.h"

#include <boost/locale/encoding_utf.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

namespace modelc {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
/// NumPy pads the header so that the data starts at a multiple of this.
constexpr size_t dataAlignment = 64;
/// NumPy's own limit.
constexpr size_t mostAxes = 64;

struct Header {
  DType type = DType::Float32;
  /// Of a text array: how many code units of `type` each string has, bytes or UTF-32.
  std::optional<int64_t> textLength;
  bool bigEndian = false;
  bool fortranOrder = false;
  Extents extents;
};

/// "f4".
std::optional<std::string> typeCode(DType type) {
  if (isStorageOnly(type) && type != DType::Float16)
    return std::nullopt;
  if (type == DType::Bool)
    return "b1";
  const char integerKind = isSigned(type) ? 'i' : 'u';
  return fmt::format("{}{}", isFloat(type) ? 'f' : integerKind, byteSize(type));
}

Error malformed() { return usageError("the .npy header is malformed"); }

void expect(Scanner &scanner, std::string_view token) {
  if (!scanner.accept(token))
    throw malformed();
}

void parseType(Scanner &scanner, Header &header) {
  const std::optional<std::string_view> description = scanner.quoted();
  if (!description)
    throw usageError("structured arrays are not supported");
  Scanner code(*description);
  header.bigEndian = code.accept(">");
  std::ignore = code.accept("<") || code.accept("|") || code.accept("=");
  if (const bool isUnicode = code.accept("U"); isUnicode || code.accept("S")) {
    header.type = isUnicode ? DType::UInt32 : DType::UInt8;
    header.textLength = code.integer();
    if (!header.textLength || *header.textLength < 0 || !code.rest().empty())
      throw malformed();
    return;
  }
  if (code.accept("O"))
    throw usageError("an array of Python objects is not supported")
        .withNote("if they are strings, save array.astype(str)");
  for (uint8_t i = 0; i < std::to_underlying(DType::Index); ++i) {
    header.type = static_cast<DType>(i);
    if (typeCode(header.type) == code.rest())
      return;
  }
  throw usageError("the NumPy type '{}' is not supported", printable(*description))
      .withNote("use booleans, integers, floats of 16, 32 or 64 bits, or strings");
}

Extents parseExtents(Scanner &scanner) {
  Extents extents;
  expect(scanner, "(");
  while (!scanner.accept(")")) {
    const std::optional<int64_t> extent = scanner.integer();
    if (!extent || *extent < 0 || extents.size() == mostAxes)
      throw malformed();
    extents.push_back(*extent);
    scanner.accept("L"); // Python 2 wrote this after long integers.
    if (!scanner.rest().starts_with(')'))
      expect(scanner, ",");
  }
  return extents;
}

/// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
Header parseHeader(std::string_view text) {
  Header header;
  std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
  Scanner scanner(text);
  expect(scanner, "{");
  while (!scanner.accept("}")) {
    const std::string_view key = scanner.quoted().value_or("");
    if (std::erase(missing, key) == 0)
      throw malformed();
    expect(scanner, ":");
    if (key == "descr")
      parseType(scanner, header);
    else if (key == "shape")
      header.extents = parseExtents(scanner);
    else if (scanner.accept("True"))
      header.fortranOrder = true;
    else
      expect(scanner, "False");
    scanner.accept(",");
  }
  if (!missing.empty())
    throw usageError("the .npy header has no '{}'", missing.front());
  return header;
}

std::string_view take(std::string_view &contents, size_t bytes) {
  if (contents.size() < bytes)
    throw usageError("the file is truncated: it ends inside its header");
  const std::string_view front = contents.substr(0, bytes);
  contents.remove_prefix(bytes);
  return front;
}

/// Leaves only the data in `contents`.
Header takeHeader(std::string_view &contents) {
  if (!hasNpyMagic(contents))
    throw wrongFormat("a .npy file", contents);
  const int version = static_cast<uint8_t>(take(contents, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3)
    throw usageError("version {} of the .npy format is not supported", version);
  const size_t lengthBytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, take(contents, lengthBytes).data(), lengthBytes);
  return parseHeader(take(contents, length));
}

/// Comes before any allocation, so that a small file cannot ask for much memory.
void checkDataSize(const Header &header, size_t available) {
  // Doubles cannot overflow here, and are exact for any size that a file can have.
  double needed = std::ranges::contains(header.extents, 0) ? 0 : byteSize(header.type);
  for (const int64_t extent : header.extents)
    needed *= static_cast<double>(extent);
  needed *= static_cast<double>(header.textLength.value_or(1));
  if (needed != static_cast<double>(available))
    throw usageError("{}{} takes {:.0f} bytes, but the file has {} after its header", header.type,
                     toString(header.extents), needed, available);
}

/// In Fortran order the first axis varies fastest.
void copyFromFortranOrder(std::string_view data, const Header &header, Tensor &tensor) {
  const Extents &extents = header.extents;
  const int64_t width = byteSize(header.type) * header.textLength.value_or(1);
  for (int64_t source = 0; source * width < std::ssize(data); ++source) {
    int64_t target = 0;
    int64_t rest = source;
    for (const int64_t extent : extents) {
      target = target * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&tensor.mutableBytes()[target * width], &data[source * width], width);
  }
}

template <class To, class From>
std::basic_string<To> transcoded(std::basic_string_view<From> text) {
  namespace conv = boost::locale::conv;
  try {
    return conv::utf_to_utf<To>(text.data(), text.data() + text.size(), conv::stop);
  } catch (const conv::conversion_error &) {
    throw usageError("a string is not valid Unicode");
  }
}

/// From code units along the last axis.
Tensor stringsOf(const Tensor &units) {
  const Extents extents(units.extents().begin(), units.extents().end() - 1);
  const int64_t length = units.extents().back();
  if (length == 0)
    return Tensor(DType::UInt8, units.extents()).asStrings();
  std::vector<std::string> strings;
  if (units.dtype() == DType::UInt8) {
    strings = unpackStrings(units.asStrings());
  } else {
    const std::u32string_view all(reinterpret_cast<const char32_t *>(units.bytes().data()),
                                  units.size());
    for (int64_t start = 0; start < units.size(); start += length) {
      const std::u32string_view padded = all.substr(start, length);
      strings.push_back(transcoded<char>(padded.substr(0, padded.find_last_not_of(U'\0') + 1)));
    }
  }
  try {
    return packStrings(extents, strings);
  } catch (const Error &error) {
    throw usageError("{}", error.what());
  }
}

/// UTF-32 along the last axis, as NumPy keeps `str`.
Tensor codePointsOf(const Tensor &strings, const Path &file) try {
  std::vector<std::u32string> texts;
  int64_t length = 1;
  for (const std::string &text : unpackStrings(strings))
    length = std::max(length, std::ssize(texts.emplace_back(transcoded<char32_t, char>(text))));
  Tensor units(DType::UInt32, concat(outerExtents(strings), {length}));
  for (size_t i = 0; i < texts.size(); ++i)
    std::ranges::copy(std::as_bytes(std::span(texts[i])),
                      &units.mutableBytes()[i * length * sizeof(char32_t)]);
  return units;
} catch (const Error &error) {
  throw error.within(file.string()).withNote("--output-format=pb keeps any bytes");
}

} // namespace

Error wrongFormat(std::string_view wanted, std::string_view contents) {
  const std::optional<FileFormat> format = recognizeFormat(contents);
  if (!format)
    return usageError("this is not {}", wanted);
  const Error error = usageError("this is {}, not {}", format->description, wanted);
  if (!format->unwrapping.empty())
    return error.withNote(std::string(format->unwrapping));
  return error.withNote("save a tensor with numpy.save, for --input NAME=FILE.npy, or several by "
                        "name with numpy.savez, for --input FILE.npz");
}

bool hasNpyMagic(std::string_view contents) { return contents.starts_with(magic); }

Tensor parseNpy(std::string_view contents) {
  const Header header = takeHeader(contents);
  checkDataSize(header, contents.size());
  Tensor tensor(header.type,
                header.textLength ? concat(header.extents, {*header.textLength}) : header.extents);
  const std::span<std::byte> bytes = tensor.mutableBytes();
  if (header.fortranOrder)
    copyFromFortranOrder(contents, header, tensor);
  else
    std::ranges::copy(std::as_bytes(std::span(contents)), bytes.begin());

  const int64_t width = byteSize(header.type);
  if (header.bigEndian)
    for (int64_t i = 0; i < tensor.size(); ++i)
      std::ranges::reverse(bytes.subspan(i * width, width));
  // NumPy takes any other byte for true too, but kernels count on 1.
  if (header.type == DType::Bool)
    for (std::byte &byte : bytes)
      byte = std::min(byte, std::byte{1});
  return header.textLength ? stringsOf(tensor) : tensor;
}

Tensor readNpy(const Path &file) {
  const MappedFile mapped(file, ErrorKind::Usage);
  try {
    return parseNpy(mapped.text());
  } catch (const Error &error) {
    throw error.within(file.string());
  }
}

void writeNpy(const Path &file, const Tensor &tensor) {
  const Tensor data = tensor.holdsStrings() ? codePointsOf(tensor, file) : tensor;
  const std::optional<std::string> code =
      tensor.holdsStrings() ? fmt::format("U{}", data.extents().back()) : typeCode(tensor.dtype());
  if (!code)
    throw usageError("{}: NumPy has no type for {}", file.string(), tensor.dtype())
        .withNote("use --output-format=pb");
  const Extents extents = outerExtents(tensor);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   byteSize(data.dtype()) == 1 ? '|' : '<', *code,
                                   fmt::join(extents, ", "), extents.size() == 1 ? "," : "");
  // The magic is followed by two bytes of version and two of length; a newline ends the header.
  const size_t unpadded = magic.size() + 4 + header.size() + 1;
  header += std::string(-unpadded % dataAlignment, ' ') + '\n';
  const std::string start =
      fmt::format("{}{:c}{:c}{:c}{:c}{}", magic, 1, 0, static_cast<char>(header.size()),
                  static_cast<char>(header.size() >> 8), header);
  FileWriter writer(file);
  writer.write(std::as_bytes(std::span(start)));
  writer.write(data.bytes());
  writer.close();
}

} // namespace modelc
