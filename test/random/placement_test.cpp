#include "random/batch.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

using namespace modelc;
using namespace modelc::test;
using Json = nlohmann::json;

TEST_CASE("random placements give acyclic regions, and copy nothing twice") {
  const int seed = GENERATE(range(0, 60));
  const ModelText model = randomCase(seed, {.generatorCount = 30, .mostElements = 500}).model;
  CAPTURE(seed, model.text());
  const Graph graph = model.import();
  const CompileOptions options{.target = Target::Cuda, .library = "model.so", .dryRun = true};
  const Json plan = Json::parse(compile(graph, withRandomPins(graph, options, 2 + (seed % 5))));

  // Going through the partitions in order, each tensor must be on a device before it is read there.
  // No kernel writes an empty tensor, or one that is moved into.
  const auto isEmpty = [](const Json &tensor) {
    return std::ranges::contains(tensor["shape"], Json(0));
  };
  std::set<std::pair<Json, Json>> present, copied;
  for (const Json &tensor : plan["tensors"])
    if (tensor["storage"] == "input" || tensor["storage"] == "weights" || isEmpty(tensor) ||
        std::ranges::any_of(plan["moves"],
                            [&](const Json &move) { return move["to"] == tensor["name"]; }))
      present.emplace(tensor["name"], tensor["device"]);
  std::string faults;
  const auto makeCopies = [&](const Json &partition, const Json &to) {
    for (const Json &copy : plan["copies"]) {
      if (copy["before_partition"] != partition || copy["to"] != to)
        continue;
      if (!present.contains({copy["tensor"], copy["from"]}) ||
          !copied.emplace(copy["tensor"], to).second)
        faults += "a copy is early or repeated: " + copy.dump();
      present.emplace(copy["tensor"], to);
    }
  };
  for (const Json &partition : plan["partitions"]) {
    makeCopies(partition["id"], partition["device"]);
    for (const Json &kernel : plan["kernels"]) {
      if (kernel["partition"] != partition["id"])
        continue;
      for (const Json &input : kernel["inputs"])
        if (!present.contains({input, partition["device"]}))
          faults += "read before it exists: " + input.dump();
      for (const Json &output : kernel["outputs"])
        present.emplace(output, partition["device"]);
    }
    // The host reads the sizes that the partition has measured.
    if (partition["device"] != "cpu")
      makeCopies(partition["id"], "cpu");
  }
  for (const char *device : {"cpu", "cuda"})
    makeCopies(plan["partitions"].size(), device);
  for (const Json &output : plan["outputs"])
    if (!present.contains({output["name"], output["device"]}) && !isEmpty(output))
      faults += "never written: " + output.dump();
  INFO(faults);
  CHECK(faults.empty());
}
