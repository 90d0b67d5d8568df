#include "runner/checks.h"
#include "runner/npy.h"
#include "runner/seeded_inputs.h"
#include "runner/tensor_files.h"

#include <set>

using namespace modelc;
using namespace modelc::test;

using Strings = std::vector<std::string>;

TEST_CASE("named inputs come in the model's order, whatever their names hold") {
  const TemporaryDirectory folder;
  const std::string one = folder / "k=1.npy";
  const std::string two = folder / "no_extension";
  writeNpy(one, longs({1}));
  writeNpy(two, longs({2}));
  const Strings names = {"a", "a=b"};
  const std::vector<Tensor> tensors = readNamedInputs(Strings{"a=b=" + two, "a=" + one}, names);
  CHECK(valuesOf(tensors[0]) == Reals{1});
  CHECK(valuesOf(tensors[1]) == Reals{2});

  const auto refusal = [&](const Strings &assignments) {
    return failureOf(ErrorKind::Usage, [&] { readNamedInputs(assignments, names); });
  };
  CHECK(refusal({"a=" + one}) == "input 'a=b' is not given");
  CHECK(refusal({"a=" + one, "a=" + two}) == "input 'a' is given twice");
  CHECK(refusal({"c=" + one}) == "the model has no input 'c'");
  CHECK(refusal({"x.npy"}) == "--input takes NAME=FILE, not 'x.npy'");
  CHECK_THAT(refusal({"a=missing.npy"}), ContainsSubstring("missing.npy"));
}

TEST_CASE("a test folder must hold exactly one file per tensor") {
  const TemporaryDirectory folder;
  writeOutputs(folder.path(), TensorFormat::Protobuf, Strings{"a", "b"},
               std::vector{longs({1}), longs({2})});
  const auto read = [&](const Strings &names) {
    return readTestData(folder.path(), "output", names);
  };
  CHECK(valuesOf(read({"a", "b"})[1]) == Reals{2});
  CHECK_THAT(failureOf(ErrorKind::Usage, [&] { read({"a"}); }), ContainsSubstring("output_1.pb"));
  CHECK_THAT(failureOf(ErrorKind::Usage, [&] { read({"a", "b", "c"}); }),
             ContainsSubstring("output 'c' is missing"));
}

TEST_CASE("seeded inputs are repeatable, sized by --dim, and safe as indices and masks") {
  const std::vector<AxisInfo> axes = {{"batch", true, 1, 8}, {"length", true, 50, 512}};
  const std::vector<PortInfo> ports = {{"x", DType::Float32, axes},
                                       {"input_ids", DType::Int64, axes},
                                       {"Attention_Mask", DType::Int64, axes},
                                       {"token_type_ids", DType::Int32, axes}};
  const auto distinct = [](const Tensor &tensor) {
    const Reals values = valuesOf(tensor);
    return std::set(values.begin(), values.end());
  };
  const std::vector<Tensor> inputs = seededInputs(ports, {{"batch", 2}});
  CHECK(seededInputs(ports)[0].extents() == Extents{1, 50});
  CHECK(distinct(seededInputs(ports)[1]) == std::set{0.0});
  CHECK(valuesOf(inputs[0]) == valuesOf(seededInputs(ports, {{"batch", 2}})[0]));
  const std::set<double> reals = distinct(inputs[0]);
  CHECK((reals.size() == 100 && *reals.begin() >= -1 && *reals.begin() < 0 && *reals.rbegin() < 1));
  CHECK(distinct(inputs[1]) == std::set{0.0, 1.0});
  CHECK(distinct(inputs[2]) == std::set{1.0});
  CHECK(distinct(inputs[3]) == std::set{0.0});

  const auto sized = [&](const std::string &dim) {
    return seededInputs(ports, parseDimensions(Strings{dim}))[0].extents();
  };
  CHECK(sized("batch=3") == Extents{3, 50});
  for (const char *wrong : {"batch=9", "width=3", "batch=1..3", "3"})
    CHECK_THAT(failureOf(ErrorKind::Usage, [&] { sized(wrong); }), ContainsSubstring(wrong));
}

TEST_CASE("only large tensors of integers that are not masks are varied") {
  const std::vector<AxisInfo> wide = {{"2048", false, 2048, 2048}}, narrow = {{"4", false, 4, 4}};
  const std::vector<PortInfo> ports = {{"bytes", DType::Int32, wide},
                                       {"mask", DType::Int64, wide},
                                       {"shape", DType::Int64, narrow},
                                       {"x", DType::Float32, wide}};
  const std::vector<Tensor> seeded = seededInputs(ports);
  const std::vector<Tensor> varied = withVariedIntegers(ports, seeded).value();
  const Reals bytes = valuesOf(varied[0]);
  CHECK(std::set(bytes.begin(), bytes.end()).size() == 128);
  CHECK(valuesOf(seeded[0]) == valuesOf(seededInputs(ports)[0]));
  for (size_t i = 1; i < ports.size(); ++i)
    CHECK(valuesOf(varied[i]) == valuesOf(seeded[i]));
  CHECK_FALSE(withVariedIntegers(std::span(ports).last(1), {seeded.back()}));
}
