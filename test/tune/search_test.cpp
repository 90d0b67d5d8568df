// The search, on a simulated machine with a clock of its own.
#include "tune/report.h"
#include "tune/search.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <random>

using namespace modelc;
using Catch::Matchers::ContainsSubstring;

namespace {

/// Its candidates are named "0", "1" and so on, in the cost model's order.
struct SimulatedKernel {
  std::string key;
  /// Of each candidate.
  std::vector<double> milliseconds;
  /// The kernel that this one prepares an operand for, and whose time includes this one's.
  std::string reader;
  std::set<size_t> wrongCandidates;
};

class SimulatedMachine : public Testbed {
public:
  explicit SimulatedMachine(std::vector<SimulatedKernel> kernels, unsigned seed = 0)
      : kernels(std::move(kernels)), generator(seed) {}

  double seconds() const override { return now; }

  std::vector<KernelChoice> buildBaseline(const Picks &picks) override {
    now += buildSeconds;
    built[Side::Baseline] = picks;
    std::vector<KernelChoice> choices;
    for (const SimulatedKernel &kernel : kernels) {
      KernelChoice &choice = choices.emplace_back(kernel.key, "kernel " + kernel.key);
      for (size_t i = 0; i < kernel.milliseconds.size(); ++i)
        choice.candidates.push_back({std::to_string(i), 100.0 + static_cast<double>(i)});
      choice.schedule = std::to_string(candidateOf(kernel, picks));
      for (size_t call = 0; call < kernels.size(); ++call)
        if (kernels[call].key == kernel.key || kernels[call].reader == kernel.key)
          choice.calls.insert(call);
    }
    return choices;
  }

  std::optional<std::string> buildRival(const Picks &picks) override {
    now += buildSeconds;
    rivals.push_back(built[Side::Rival] = picks);
    for (const SimulatedKernel &kernel : kernels)
      if (kernel.wrongCandidates.contains(candidateOf(kernel, picks)))
        return "it changes 'y'";
    return std::nullopt;
  }

  ChoiceTimes timeChoices(Side side) override {
    ChoiceTimes times;
    for (const SimulatedKernel &kernel : kernels) {
      const double ms = run(kernel, side);
      times[kernel.key] += ms;
      if (!kernel.reader.empty())
        times[kernel.reader] += ms;
    }
    return times;
  }

  double timeModel(Side side) override {
    double ms = side == Side::Rival ? hiddenMs : 0;
    for (const SimulatedKernel &kernel : kernels)
      ms += run(kernel, side);
    return ms;
  }

  double buildSeconds = 2;
  /// The most by which each time is too long, as a fraction. One in ten is also doubled.
  double noise = 0;
  /// What a rival loses outside the kernels that it changes.
  double hiddenMs = 0;
  std::vector<Picks> rivals;

private:
  static size_t candidateOf(const SimulatedKernel &kernel, const Picks &picks) {
    return picks.contains(kernel.key) ? std::stoul(picks.at(kernel.key)) : 0;
  }

  double run(const SimulatedKernel &kernel, Side side) {
    double ms = kernel.milliseconds[candidateOf(kernel, built[side])];
    if (noise > 0) {
      const double drift = 1.5 + (0.5 * std::sin(now / 3));
      ms *= drift * (1 + (noise * 0x1p-32 * static_cast<double>(generator())));
      ms *= generator() % 10 == 0 ? 2 : 1;
    }
    now += ms / 1000;
    return ms;
  }

  std::vector<SimulatedKernel> kernels;
  std::mt19937 generator;
  std::map<Side, Picks> built;
  double now = 0;
};

Picks verdictsOf(const SearchResult &result) {
  Picks verdicts;
  for (const Contest &contest : result.contests)
    verdicts[contest.choice.key] = contest.verdict;
  return verdicts;
}

std::vector<double> oneFastAmong(size_t count, size_t fast) {
  std::vector<double> milliseconds(count, 10);
  milliseconds.at(fast) = 5;
  return milliseconds;
}

} // namespace

TEST_CASE("each kernel's fastest candidate is found, amid noise and drift") {
  SimulatedMachine machine({{"a", {10, 11, 8, 9, 14}}, {"b", {5, 6, 7}}, {"c", {2, 2.4, 2.2, 1.5}}},
                           GENERATE(1, 2, 3, 4, 5));
  machine.noise = 0.1;
  const SearchResult result = search(machine, {.seconds = 120});
  CHECK(verdictsOf(result) == Picks{{"a", "2"}, {"b", "0"}, {"c", "3"}});
  CHECK(result.isConfirmed);
  CHECK(std::abs(result.whole.median() - (14.5 / 17)) < 0.03);
}

TEST_CASE("one build tries a candidate of every kernel, in the cost model's order") {
  SimulatedMachine machine({{"a", {1, 2, 3, 4}}, {"b", {1, 2, 3}}});
  search(machine, {.seconds = 120});
  CHECK(machine.rivals ==
        std::vector<Picks>{{{"a", "1"}, {"b", "1"}}, {{"a", "2"}, {"b", "2"}}, {{"a", "3"}}});
}

TEST_CASE("luck does not make a slower candidate win") {
  std::vector<double> milliseconds(30, 10.2);
  milliseconds[0] = 10;
  for (unsigned seed = 0; seed < 50; ++seed) {
    SimulatedMachine machine({{"a", milliseconds}, {"b", milliseconds}}, seed);
    machine.noise = 0.4;
    CHECK(verdictsOf(search(machine, {.seconds = 120})) == Picks{{"a", "0"}, {"b", "0"}});
  }
}

TEST_CASE("winners that slow the whole model are dropped") {
  SimulatedMachine machine({{"a", {10, 9}}});
  machine.hiddenMs = 2;
  const SearchResult result = search(machine, {.seconds = 120});
  CHECK(verdictsOf(result) == Picks{{"a", "0"}});
  CHECK_THAT(summaryOf(result), ContainsSubstring("none is kept"));
}

TEST_CASE("the search keeps to its budget, and uses it") {
  const double seconds = GENERATE(3, 9, 20, 60, 120);
  SimulatedMachine machine({{"a", oneFastAmong(200, 1)}, {"b", std::vector<double>(200, 30)}});
  const SearchResult result = search(machine, {.seconds = seconds});
  CHECK(machine.seconds() <= seconds);
  CHECK(machine.seconds() > seconds / 2);
  CHECK(verdictsOf(result).at("a") == (seconds > 3 ? "1" : "0"));
}

TEST_CASE("a candidate that changes the results is named, and the others still win") {
  SimulatedMachine machine({{"a", {9, 8}}, {"b", {5, 1}, "", {1}}, {"c", {3, 2}}, {"d", {2, 3}}});
  std::vector<std::string> warnings;
  const SearchResult result =
      search(machine, {.seconds = 120,
                       .onWarning = [&](const Error &error) { warnings.push_back(error.what()); }});
  CHECK(verdictsOf(result) == Picks{{"a", "1"}, {"b", "0"}, {"c", "1"}, {"d", "0"}});
  CHECK(warnings == std::vector<std::string>{"'1' is not used for kernel b: it changes 'y'"});
}

TEST_CASE("a preparation is not tried together with its reader, and comes after it") {
  SimulatedMachine machine({{"pad", {2, 1}, "conv"}, {"conv", {10, 10.5}}});
  const SearchResult result = search(machine, {.seconds = 120});
  CHECK(machine.rivals.at(0) == Picks{{"conv", "1"}});
  CHECK(verdictsOf(result) == Picks{{"conv", "0"}, {"pad", "1"}});
}

TEST_CASE("a second search starts from the first one's winners, and goes on where it stopped") {
  std::vector<double> milliseconds = oneFastAmong(100, 2);
  SimulatedMachine first({{"a", milliseconds}});
  const SearchResult before = search(first, {.seconds = 30});
  const size_t tried = before.contests.at(0).triedSoFar();
  REQUIRE(tried > 2);
  REQUIRE(tried < 50);

  milliseconds[tried + 1] = 4;
  SimulatedMachine second({{"a", milliseconds}});
  const SearchResult after =
      search(second, {.seconds = 30, .start = verdictsOf(before), .tried = {{"a", tried}}});
  CHECK(second.rivals.at(0) == Picks{{"a", std::to_string(tried)}});
  CHECK(verdictsOf(after) == Picks{{"a", std::to_string(tried + 1)}});
  CHECK(std::abs(after.whole.median() - 0.8) < 1e-9);
}

TEST_CASE("a winner is reported as soon as it is found") {
  SimulatedMachine machine({{"a", oneFastAmong(5, 2)}});
  std::string verdicts;
  search(machine, {.seconds = 120, .onProgress = [&](const SearchResult &result) {
                     verdicts += verdictsOf(result).at("a");
                   }});
  CHECK(verdicts.starts_with("00222"));
}

TEST_CASE("the table has each candidate's cost and time") {
  SimulatedMachine machine({{"a", {10, 12, 5, 1, 1}, "", {3}}});
  const std::string table = candidateTable(search(machine, {.seconds = 120}));
  CHECK_THAT(table, ContainsSubstring("a\tkernel a\t1\t0\t100\t10000.00\t1.000\t"));
  CHECK_THAT(table, ContainsSubstring("\t1\t101\t12000.00\t1.200\t24\ttimed\n"));
  CHECK_THAT(table, ContainsSubstring("\t2\t102\t5000.00\t0.500\t"));
  CHECK_THAT(table, ContainsSubstring("\t3\t103\t\t\t0\tchanges results\n"));
  CHECK_THAT(table, ContainsSubstring("\t4\t104\t\t\t0\tnot timed\n"));
}
