#include "models/model.h"
#include "partition/assemble.h"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

using namespace modelc;
using namespace modelc::test;

namespace {

using Lines = std::vector<std::string>;

/// Compiles to nothing, so that a plan's only steps are its copies.
class MockBackend final : public Backend {
public:
  MockBackend(std::string label, Device where, std::string refusedOp = "", size_t fewestNodes = 1)
      : label(std::move(label)), where(where), refusedOp(std::move(refusedOp)),
        fewestNodes(fewestNodes) {}

  std::string_view name() const override { return label; }
  Device device() const override { return where; }
  std::optional<std::string> refuseNode(const Node &node) const override {
    return operationName(node) == refusedOp ? std::optional("no " + refusedOp) : std::nullopt;
  }
  std::optional<std::string> refuseRegion(const Region &region) const override {
    return region.nodes.size() < fewestNodes ? std::optional("too small") : std::nullopt;
  }
  LoweredRegion compile(const Region &) const override { return {}; }

private:
  std::string label;
  Device where;
  std::string refusedOp;
  size_t fewestNodes;
};

/// A "gpu" that refuses Erf and small regions, then a "cpu".
Backends mockBackends(size_t fewestNodes = 1) {
  Backends backends;
  backends.push_back(std::make_unique<MockBackend>("gpu", Device::Cuda, "Erf", fewestNodes));
  backends.push_back(std::make_unique<MockBackend>("cpu", Device::Host));
  return backends;
}

/// Each partition, after the copies that are made for it.
Lines outline(const std::string &text, const std::vector<Pin> &pins = {},
              const Backends &backends = mockBackends()) {
  const Graph graph = parseModel(text).graph;
  const Plan plan = assemblePlan(graph, partition(graph, backends, pins));
  Lines lines;
  for (size_t id = 0; id < plan.partitions.size(); ++id) {
    for (const Step &step : plan.steps)
      if (const auto &copy = std::get<CopyStep>(step.kind); step.partition == id)
        lines.push_back(fmt::format("{} to {}", copy.from.value.name(), toString(copy.to.device)));
    const Partition &part = plan.partitions[id];
    lines.push_back(part.backend + ":");
    for (const Origin &node : part.nodes)
      lines.back() += " " + node.name;
    if (!part.reason.empty())
      lines.back() += fmt::format(" ({})", part.reason);
  }
  return lines;
}

const std::string diamond = R"(g (float[4] x) => (y) {
  [top] a = Exp(x)  [left] b = Erf(a)  [right] c = Neg(a)  [bottom] y = Add(b, c) })";

} // namespace

TEST_CASE("a refused node splits its neighbours, or their region would be a cycle") {
  CHECK(outline(diamond) ==
        Lines{"gpu: top right", "a to cpu", "cpu: left (no Erf)", "b to cuda", "gpu: bottom"});
}

TEST_CASE("the nodes of a refused region go to the next back end") {
  CHECK(outline(diamond, {}, mockBackends(2)) ==
        Lines{"gpu: top right", "a to cpu", "c to cpu", "cpu: left bottom (no Erf; too small)"});
}

TEST_CASE("a tensor is copied to a device once, however many regions read it there") {
  CHECK(outline(R"(g (float[4] x) => (y) {
    [one] a = Exp(x)  [two] b = Erf(a)  [three] c = Add(b, x)  [four] d = Erf(c)
    [five] y = Sum(d, a, b) })",
                {{"five", "cpu"}}) == Lines{"gpu: one", "a to cpu", "cpu: two (no Erf)",
                                            "b to cuda", "gpu: three", "c to cpu",
                                            "cpu: four five (no Erf; placed by --place five=cpu)"});
}

TEST_CASE("pins match names or operators, and the last one wins") {
  CHECK(outline(diamond, {{"*", "gpu"}, {"*", "cpu"}, {"op:A*", "gpu"}}) ==
        Lines{"cpu: top left right (placed by --place *=cpu)", "b to cuda", "c to cuda",
              "gpu: bottom"});
}

TEST_CASE("a pin that cannot be honoured is the user's mistake") {
  const auto failure = [](const Pin &pin) {
    return errorOf(ErrorKind::Usage, [&] { outline(diamond, {pin}, mockBackends(2)); });
  };
  CHECK(failure({"middle", "cpu"}) == "--place middle=cpu matches no node");
  CHECK(failure({"top", "tpu"}) == "--place top=tpu: 'tpu' is not a back end of this target");
  CHECK(failure({"left", "gpu"}) == "--place left=gpu: node 'left': no Erf");
  CHECK(failure({"bottom", "gpu"}) == "node 'bottom' cannot stay on gpu: too small");
}

TEST_CASE("cheap work between two host regions stays on the host, and heavy work does not") {
  const auto between = [](std::string_view island, const std::vector<Pin> &pins = {}) {
    return outline(fmt::format(R"(g (float[256,256] x) => (y) {{
      [before] a = Erf(x)  [island] b = {}  [after] y = Erf(b) }})",
                               island),
                   pins);
  };
  const Lines split{"cpu: before (no Erf)", "a to cuda", "gpu: island", "b to cpu",
                    "cpu: after (no Erf)"};
  CHECK(between("Relu(a)") == Lines{"cpu: before island after (no Erf; too little work to be worth "
                                    "copies to the GPU and back)"});
  CHECK(between("MatMul(a, a)") == split);
  CHECK(between("Relu(a)", {{"island", "gpu"}}) == split);
}

TEST_CASE("forbidding fallback lists the nodes that would fall back, but not pinned ones") {
  const Graph graph = parseModel(R"(g (float[4] x) => (y) {
    [first] a = Erf(x)  [island] b = Neg(a)  [second] c = Erf(b)  [pinned] y = Erf(c) })")
                          .graph;
  try {
    partition(graph, mockBackends(), {{"pinned", "cpu"}}, Fallback::Forbidden);
    FAIL("nothing was thrown");
  } catch (const Error &error) {
    CHECK(error.kind() == ErrorKind::Model);
    CHECK(error.notes() == Lines{"node 'first' (Erf): no Erf", "node 'second' (Erf): no Erf"});
  }
  CHECK(partition(graph, mockBackends(), {{"op:Erf", "cpu"}}, Fallback::Forbidden).size() == 3);
}
