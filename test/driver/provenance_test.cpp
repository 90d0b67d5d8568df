// What a library records about its model and its build, and the seed of `modelc run`.
#include "driver/workplace.h"

#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;
using Json = nlohmann::json;

namespace {

class Builds : public Workplace {
public:
  std::string hashOf(const Path &file) const { return runHere({"sha256sum", file}).substr(0, 64); }
  Json graph() const { return Json::parse(readFile(folder / "m.graph.json")); }
};

} // namespace

TEST_CASE_METHOD(Builds, "a library keeps what its model says about itself") {
  writeFile(folder / "m.onnxtxt", fmt::format(R"(
    <ir_version: 10, opset_import: ["" : 20], producer_name: "lathe", producer_version: "2.5",
     domain: "com.acme", model_version: 7, doc_string: "Negates.",
     metadata_props: ["owner" : "first", "owner" : "a{}b", "words" : "{}"]>
    negation (float[2] x) => (float[2] y) {{ y = Neg(x) }})",
                                              "\x1b[2J\n", std::string(500, 'w')));
  succeed({"compile", "m.onnxtxt"});
  const Json metadata{{"owner", "a\x1b[2J\nb"}, {"words", std::string(500, 'w')}};
  CHECK(graph()["metadata"] == metadata);
  CHECK(graph()["model"] == Json::parse(R"({
    "producer_name": "lathe", "producer_version": "2.5", "graph_name": "negation",
    "domain": "com.acme", "description": "Negates.", "graph_description": "", "version": 7})"));
  CHECK(Json::parse(succeed({"inspect", "m.onnxtxt", "--json"}))["metadata"] == metadata);

  CHECK_THAT(succeed({"inspect", "m.so"}),
             ContainsSubstring("model     sha256:" + hashOf("m.onnxtxt")) &&
                 ContainsSubstring("producer  lathe 2.5\n"));
  for (const char *file : {"m.so", "m.onnxtxt"})
    CHECK_THAT(succeed({"inspect", file}),
               ContainsSubstring("metadata  owner: a\\") && !ContainsSubstring("\x1b") &&
                   ContainsSubstring("words: " + std::string(80, 'w') + "...\n"));
}

TEST_CASE_METHOD(Builds, "provenance has the options that shape a library, and no path") {
  writeModel("m.onnx", R"(
    g (float[n] x, float[1,1,8,8] image) => (y, z) { y = Neg(x)  z = Neg(image) })");
  const Path sample = examples / "digits/sample.npy";
  succeed({"compile", folder / "m.onnx", "--disable-pass", "fuse", "--const",
           "image=" + sample.string(), "--dim", "n=1..8", "--target=cpu", "-j", "2", "--werror",
           "--cache-dir", folder / "cache"});
  const Json provenance = graph()["provenance"];
  CHECK(provenance["options"] ==
        Json{"--dim=n=1..8", "--const=image=sha256:" + hashOf(sample), "--disable-pass=fuse"});
  CHECK(provenance["model_sha256"] == hashOf("m.onnx"));
  CHECK(succeed({"--version"}) == "modelc " + provenance["version"].get<std::string>() + "\n");

  const Json forGpu =
      Json::parse(succeed({"compile", "m.onnx", "--dry-run", "--dump-graph=json",
                           "--dependent-launch", "--cuda-arch=sm_80,sm_90", "--target", "cuda"}));
  CHECK(forGpu["provenance"]["options"] ==
        Json{"--target=cuda", "--cuda-arch=sm_80", "--cuda-arch=sm_90", "--dependent-launch"});
}

TEST_CASE_METHOD(Builds, "the hash of a model covers all of a large file") {
  writeFile(folder / "m.onnxtxt",
            "g (float[2] x) => (y) { y = Neg(x) }" + std::string(9'000'001, ' '));
  succeed({"compile", "m.onnxtxt"});
  CHECK(graph()["provenance"]["model_sha256"] == hashOf("m.onnxtxt"));
}

TEST_CASE_METHOD(Builds, "run gives its seed to a library and to the interpreter") {
  writeModel("m.onnx", "g () => (y) { y = RandomUniform<shape = [4]>() }");
  succeed({"compile", "m.onnx"});
  const std::string seeded = succeed({"run", "m.so", "--seed", "18446744073709551615"});
  CHECK(seeded == succeed({"run", "m.onnx", "--seed", "18446744073709551615"}));
  CHECK(seeded != succeed({"run", "m.so"}));
  for (const char *wrong : {"--seed=-1", "--seed=18446744073709551616", "--seed=1.5"})
    checkFailure({"run", "m.so", wrong}, 2, "--seed takes a whole number");
}
