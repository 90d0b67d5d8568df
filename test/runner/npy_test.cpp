#include "ir/tensor/string_tensor.h"
#include "runner/checks.h"
#include "runner/npy.h"

#include <catch2/generators/catch_generators.hpp>

using namespace modelc;
using namespace modelc::test;
using namespace std::string_literals;

namespace {

std::string npy(const std::string &header, const std::string &data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::string header(std::string_view type, std::string_view shape, bool fortran = false) {
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", type,
                     fortran ? "True" : "False", shape);
}

std::string refusalOf(const std::string &contents) {
  return failureOf(ErrorKind::Usage, [&] { parseNpy(contents); });
}

} // namespace

TEST_CASE("a .npy file is written as NumPy writes it") {
  const TemporaryDirectory folder;
  writeNpy(folder / "a.npy", Tensor::ofIntegers(DType::Int16, {2}, {1, -2}));
  CHECK(readFile(folder / "a.npy") ==
        npy(fmt::format("{:117}\n", "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }"),
            "\1\0\xfe\xff"s));
}

TEST_CASE("every NumPy type survives writing and reading, at any rank") {
  const DType type = GENERATE(DType::Bool, DType::Int8, DType::Int16, DType::Int32, DType::Int64,
                              DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64,
                              DType::Float16, DType::Float32, DType::Float64);
  const TemporaryDirectory folder;
  for (const Tensor &tensor : {Tensor::ofReals(type, {}, {1}), Tensor(type, {0, 3}),
                               Tensor::ofReals(type, {2, 1, 2}, {0, 1, 2, 100})}) {
    writeNpy(folder / "a.npy", tensor);
    const Tensor read = readNpy(folder / "a.npy");
    CHECK(read.dtype() == type);
    CHECK(read.extents() == tensor.extents());
    CHECK(valuesOf(read) == valuesOf(tensor));
  }
}

TEST_CASE("text arrays of .npy are strings in UTF-8") {
  using Strings = std::vector<std::string>;
  const auto stringsIn = [](const std::string &file) { return unpackStrings(parseNpy(file)); };
  CHECK(stringsIn(npy(header("'<U2'", "(2,)"), "a\0\0\0\0\0\0\0\xe9\0\0\0\0\xf6\1\0"s)) ==
        Strings{"a", "é😀"});
  CHECK(stringsIn(npy(header("'>U1'", "()"), "\0\0\x65\xe5"s)) == Strings{"日"});
  CHECK(stringsIn(npy(header("'|S2'", "(2, 2)", true), "a\0bbcc\0\0"s)) ==
        Strings{"a", "cc", "bb", ""});
  CHECK_THAT(refusalOf(npy(header("'<U1'", "()"), "\0\xd8\0\0"s)),
             ContainsSubstring("not valid Unicode"));
  CHECK_THAT(refusalOf(npy(header("'|S3'", "()"), "a\0b"s)), ContainsSubstring("zero byte"));
  CHECK_THAT(refusalOf(npy(header("'|O'", "(1,)"), "pickle")), ContainsSubstring("Python objects"));

  const TemporaryDirectory folder;
  writeNpy(folder / "a.npy", packStrings({2}, Strings{"é", ""}, 9));
  CHECK(readFile(folder / "a.npy") ==
        npy(fmt::format("{:117}\n", "{'descr': '<U1', 'fortran_order': False, 'shape': (2,), }"),
            "\xe9\0\0\0\0\0\0\0"s));
}

TEST_CASE("other versions and orders of .npy are read") {
  const char version = GENERATE(1, 2, 3);
  CHECK(valuesOf(parseNpy(npy(header("'>i2'", "(2,)"), "\1\2\xff\xfe", version))) ==
        Reals{258, -2});
  CHECK(valuesOf(parseNpy(npy(header("'|u1'", "(2, 3, 2)", true), "\0\1\2\3\4\5\6\7\10\11\12\13"s,
                              version))) == Reals{0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
  CHECK(parseNpy(npy(R"({"shape":(1L,),"fortran_order":False,"descr":"|b1"})", "\7", version))
            .bytes()[0] == std::byte{1});
}

TEST_CASE("a bad .npy file is explained") {
  CHECK(refusalOf("\1\2") == "this is not a .npy file");
  CHECK_THAT(refusalOf("PK\3\4"), ContainsSubstring("a zip archive"));
  CHECK_THAT(refusalOf(npy(header("'<f4'", "()"), "1234", 4)), ContainsSubstring("version 4"));
  CHECK_THAT(refusalOf(npy(header("'<c8'", "()"), "")), ContainsSubstring("'<c8'"));
  CHECK_THAT(refusalOf(npy(header("[('a', '<f4')]", "()"), "")), ContainsSubstring("structured"));
  CHECK_THAT(refusalOf(npy(header("'<f4'", "(-1,)"), "")), ContainsSubstring("malformed"));
  CHECK(refusalOf(npy("{'descr': '<f4', 'shape': ()}", "1234")) ==
        "the .npy header has no 'fortran_order'");
  CHECK(refusalOf(npy(header("'<f4'", "(2, 3)"), "1234")) ==
        "float32[2,3] takes 24 bytes, but the file has 4 after its header");
  CHECK_THAT(refusalOf(npy(header("'<f4'", "(4294967296, 4294967296)"), "")),
             ContainsSubstring("but the file has 0"));

  const std::string whole = npy(header("'<f4'", "(1,)"), "1234");
  for (size_t length = 0; length < whole.size(); ++length)
    CHECK_THROWS_AS(parseNpy(whole.substr(0, length)), Error);
}
