#include "onnx/checks.h"
#include "onnx/file/tensor_file.h"

#include <onnx/defs/parser.h>

namespace modelc {
namespace {

namespace fs = std::filesystem;

onnx::ModelProto parse(std::string_view text) {
  onnx::ModelProto model;
  REQUIRE(onnx::OnnxParser::Parse(model, atOpset(20, text).c_str()).IsOK());
  return model;
}

onnx::ModelProto addsWeight() {
  return parse("g (float[2] x) => (y) <float[2] w = {10, 20}> { y = Add(x, w) }");
}

onnx::TensorProto &weightOf(onnx::ModelProto &model) {
  return *model.mutable_graph()->mutable_initializer(0);
}

onnx::ModelProto withExternalWeight(const std::map<std::string, std::string> &keys) {
  onnx::ModelProto model = addsWeight();
  weightOf(model).clear_float_data();
  weightOf(model).set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto &[key, value] : keys) {
    onnx::StringStringEntryProto &entry = *weightOf(model).add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model;
}

std::string weightBytes() {
  const std::array<float, 2> weight{10, 20};
  return {reinterpret_cast<const char *>(weight.data()), sizeof weight};
}

/// A model's folder, inside one that the model must not reach.
struct Folder {
  Folder() { createDirectories(folder); }

  Graph import(std::string_view contents) const {
    writeFile(file, contents);
    return importModel(file);
  }
  Graph import(const onnx::ModelProto &model) const { return import(model.SerializeAsString()); }

  void checkAddsWeight(const onnx::ModelProto &model) const {
    checkOutputs(import(model), {counting({2})}, {floats({2}, {11, 22})});
  }
  void checkRefused(const auto &contents, std::vector<std::string> phrases) const {
    phrases.push_back(file.string());
    checkFails(ErrorKind::Model, [&] { import(contents); }, phrases);
  }

  TemporaryDirectory outer;
  Path folder = outer / "model";
  Path file = folder / "model.onnx";
};

TEST_CASE_METHOD(Folder, "a file that is no model is called what it is") {
  checkRefused("", {"empty"});
  checkRefused("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n", {"Git LFS"});
  checkRefused("\n\n<!DOCTYPE html><html></html>", {"HTML"});
  checkRefused("PK\x03\x04 archive/data.pkl", {"zip", "PyTorch"});
  checkFails(ErrorKind::Model, [&] { importModel(folder / "absent.onnx"); }, {"absent.onnx"});
}

TEST_CASE_METHOD(Folder, "a model that is cut anywhere before its opsets is refused") {
  onnx::ModelProto model = addsWeight();
  model.mutable_opset_import()->RemoveLast();
  const std::string whole = model.SerializeAsString();
  for (size_t length = 1; length < whole.size(); ++length)
    checkRefused(whole.substr(0, length), {"truncated"});
}

TEST_CASE_METHOD(Folder, "external data may be unaligned, and in a subfolder") {
  createDirectories(folder / "my weights");
  writeFile(folder / "my weights/all.bin", "gap" + weightBytes() + "rest");
  checkAddsWeight(
      withExternalWeight({{"location", "my weights/all.bin"}, {"offset", "3"}, {"length", "8"}}));
}

TEST_CASE_METHOD(Folder, "external data cannot come from outside the model's folder") {
  writeFile(outer / "private.bin", weightBytes());
  fs::create_symlink("../private.bin", folder / "link.bin");
  fs::create_directory_symlink("..", folder / "up");
  for (const Path &location : {Path("../private.bin"), Path("a/../../private.bin"),
                               outer / "private.bin", Path("link.bin"), Path("up/private.bin")})
    checkRefused(withExternalWeight({{"location", location}}), {"'w'", "outside"});
}

TEST_CASE_METHOD(Folder, "a model and its data may both be links into a cache of blobs") {
  createDirectories(outer / "blobs");
  writeFile(outer / "blobs/1f", withExternalWeight({{"location", "w.bin"}}).SerializeAsString());
  writeFile(outer / "blobs/2e", weightBytes());
  fs::create_symlink("../blobs/1f", file);
  fs::create_symlink("../blobs/2e", folder / "w.bin");
  checkOutputs(importModel(file), {counting({2})}, {floats({2}, {11, 22})});
}

TEST_CASE_METHOD(Folder, "external data must be there in full") {
  const auto at = [](const std::string &key, const std::string &value) {
    return withExternalWeight({{"location", "w.bin"}, {key, value}});
  };
  checkRefused(at("offset", "0"), {"cannot open", "w.bin", "copied along"});
  writeFile(folder / "w.bin", weightBytes());
  checkRefused(at("offset", "1"), {"past the end"});
  checkRefused(at("offset", "9223372036854775807"), {"past the end"});
  checkRefused(at("offset", "-4"), {"not a number of bytes"});
  checkRefused(at("length", "4"), {"takes 8 bytes"});
  checkRefused(withExternalWeight({}), {"no location"});
}

TEST_CASE_METHOD(Folder, "an initializer's data must fill its shape") {
  onnx::ModelProto model = addsWeight();
  weightOf(model).add_float_data(30);
  checkRefused(model, {"'w'", "2 elements, but 3"});
  weightOf(model).clear_float_data();
  weightOf(model).set_raw_data("seven b");
  checkRefused(model, {"'w'", "8 bytes, but 7"});
  weightOf(model).set_raw_data(weightBytes());
  checkAddsWeight(model);
  // Four times 2^62 + 1 wraps around to 4.
  weightOf(model).set_dims(0, 4);
  weightOf(model).add_dims((int64_t{1} << 62) + 1);
  weightOf(model).set_raw_data(weightBytes() + weightBytes());
  checkRefused(model, {"'w'", "too many elements"});
}

TEST_CASE("each type is read from its own field") {
  checkOutputs(R"(
    g () => (h, d, u, v, c, b)
    <float16[2] h = {15360, 49152}, double[1] d = {0.25}, uint32[1] u = {4000000000},
     uint64[1] v = {5000000000}, int8[2] c = {-128, 127}, bool[2] b = {1, 0}> {})",
               {},
               {Tensor::ofReals(DType::Float16, {2}, {1, -2}), filled({1}, 0.25, DType::Float64),
                ints({1}, {4000000000}, DType::UInt32), ints({1}, {5000000000}, DType::UInt64),
                ints({2}, {-128, 127}, DType::Int8), bools({2}, {1, 0})});
}

TEST_CASE_METHOD(Folder, "a sparse initializer has flat positions or coordinates") {
  const auto sparse = [](const char *indices) {
    onnx::ModelProto model = parse("g () => (w) {}");
    onnx::SparseTensorProto &tensor = *model.mutable_graph()->add_sparse_initializer();
    tensor.add_dims(2);
    tensor.add_dims(3);
    REQUIRE(onnx::OnnxParser::Parse(*tensor.mutable_values(), "float[2] w = {7, 8}").IsOK());
    REQUIRE(onnx::OnnxParser::Parse(*tensor.mutable_indices(), indices).IsOK());
    return model;
  };
  const Tensor dense = floats({2, 3}, {0, 7, 0, 0, 0, 8});
  checkOutputs(import(sparse("int64[2] {1, 5}")), {}, {dense});
  checkOutputs(import(sparse("int64[2,2] {0, 1, 1, 2}")), {}, {dense});
  checkRefused(sparse("int64[2,2] {0, 1, 0, 3}"), {"index 3 is outside"});
  checkRefused(sparse("int64[1] {1}"), {"do not suit 2 values"});
}

TEST_CASE_METHOD(Folder, "the default domain may be spelled out") {
  onnx::ModelProto model = addsWeight();
  model.mutable_opset_import(0)->set_domain("ai.onnx");
  model.mutable_graph()->mutable_node(0)->set_domain("ai.onnx");
  checkAddsWeight(model);
}

TEST_CASE_METHOD(Folder, "names keep their odd characters, except in messages") {
  onnx::ModelProto model = addsWeight();
  onnx::NodeProto &node = *model.mutable_graph()->mutable_node(0);
  node.set_name("two\nlines");
  node.set_output(0, "*/ \"é\"");
  model.mutable_graph()->mutable_output(0)->set_name(node.output(0));
  CHECK(import(model).outputs[0].name() == node.output(0));
  node.add_input("x");
  checkRefused(model, {"node 'two\\nlines' (Add)"});
}

TEST_CASE_METHOD(Folder, "a tensor file can be written and read back") {
  const Path tensorFile = folder / "x.pb";
  const Tensor tensor = ints({2, 1}, {-3, 300}, DType::Int16);
  writeTensorProto(tensorFile, tensor, "x");
  checkOutputs("g (int16[2,1] x) => (x) {}", {readTensorProto(tensorFile)}, {tensor});

  const std::string whole = readFile(tensorFile);
  for (size_t length = 0; length < whole.size(); ++length) {
    writeFile(tensorFile, whole.substr(0, length));
    checkFails(ErrorKind::Usage, [&] { readTensorProto(tensorFile); }, {"x.pb"});
  }
}

} // namespace
} // namespace modelc
