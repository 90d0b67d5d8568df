// Runs ONNX's stored cases, and compares the outcomes with the list of those that do not pass.
#include "case_list.h"
#include "isolation.h"
#include "onnx/import/import.h"
#include "support/parallel.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <ranges>

using namespace modelc;
using namespace modelc::test;

namespace {

struct Options {
  std::string data;
  std::string target = "cpu";
  std::string filter;
  std::string sample;
  std::string knownFailures = KNOWN_FAILURES;
  bool update = false;
  size_t jobs = availableCpus();
};

const std::map<std::string, Engine> &engines() {
  static const std::map<std::string, Engine> byName{{"interpreter", Engine::Interpreter},
                                                    {"cpu", Engine::Cpu},
                                                    {"cuda", Engine::Cuda},
                                                    {"wasm", Engine::Wasm},
                                                    {"cortex-m", Engine::CortexM}};
  return byName;
}

/// Takes out of `list` the entries that name no case, and returns their names.
std::vector<std::string> removeUnknown(CaseList &list, const std::vector<StoredCase> &cases) {
  auto names = list | std::views::keys | std::ranges::to<std::vector>();
  std::erase_if(names,
                [&](auto &name) { return std::ranges::contains(cases, name, &StoredCase::name); });
  for (const std::string &name : names)
    list.erase(name);
  return names;
}

std::vector<StoredCase> choose(std::vector<StoredCase> cases, const Options &options) {
  if (!options.sample.empty()) {
    CaseList sample = readCaseList(options.sample);
    if (const auto unknown = removeUnknown(sample, cases); !unknown.empty())
      throw usageError("{}: there is no case '{}'", options.sample, unknown.front());
    std::erase_if(cases, [&](const StoredCase &stored) { return !sample.contains(stored.name); });
  }
  std::erase_if(cases,
                [&](const StoredCase &stored) { return !stored.name.contains(options.filter); });
  if (cases.empty())
    throw usageError("no case's name contains '{}'", options.filter);
  return cases;
}

/// Returns whether all is as it should be.
bool run(const Options &options) {
  const std::vector<StoredCase> all = findStoredCases(options.data);
  const std::vector<StoredCase> cases = choose(all, options);
  // Loads ONNX's schemas once, rather than in every child.
  importModelText("g (float x) => (float y) { y = Relu(x) }");
  const std::vector<Outcome> outcomes =
      runIsolated(cases, engines().at(options.target), options.jobs);

  CaseList known = readCaseList(options.knownFailures);
  int faults = 0, changes = 0;
  const auto report = [](int &count, std::string_view what, auto &name, std::string_view detail) {
    ++count;
    fmt::println("{} {}: {}", what, name, detail);
  };
  for (const std::string &name : removeUnknown(known, all))
    report(changes, "STALE", name, "it is listed, but there is no such case");
  for (const auto &[stored, outcome] : std::views::zip(cases, outcomes)) {
    const auto &[verdict, reason] = outcome;
    const std::optional<std::string> excuse = stored.whyItMayDiffer();
    if (verdict == Verdict::Passed) {
      if (known.erase(stored.name))
        report(changes, "STALE", stored.name, "it is listed, but passes");
    } else if (verdict == Verdict::Refused && reason.contains("microcontroller")) {
      continue; // A size has no bound. That is no failure on the other targets, which share the
                // list.
    } else if (verdict == Verdict::Refused || (verdict == Verdict::Differed && excuse)) {
      const std::string entry = verdict == Verdict::Refused ? reason : *excuse;
      if (known.insert_or_assign(stored.name, entry).second)
        report(changes, "NEW", stored.name, entry);
    } else { // No list excuses these.
      report(faults, verdict == Verdict::Differed ? "WRONG" : "BROKEN", stored.name, reason);
    }
  }

  const auto count = [&](Verdict verdict) {
    return std::ranges::count(outcomes, verdict, &Outcome::verdict);
  };
  fmt::println("{}: {} of {} cases pass; {} are refused, {} differ, {} are broken", options.target,
               count(Verdict::Passed), cases.size(), count(Verdict::Refused),
               count(Verdict::Differed), count(Verdict::Broke));
  if (options.update)
    writeCaseList(options.knownFailures, known);
  else if (changes > 0)
    fmt::println("{} is out of date; --update rewrites it", options.knownFailures);
  return faults == 0 && (changes == 0 || options.update);
}

} // namespace

int main(int argc, char **argv) try {
  Options options;
  CLI::App app("Runs ONNX's stored test cases.", "tools/dev conformance");
  app.add_option("filter", options.filter, "Run only the cases whose names contain this");
  app.add_option("--target", options.target, "cuda is simulated, as sm_80")
      ->check(CLI::IsMember(engines()))
      ->capture_default_str();
  app.add_option("--sample", options.sample, "Run only the cases that this file lists");
  app.add_option("--known-failures", options.knownFailures, "The cases that do not pass");
  app.add_flag("--update", options.update, "Rewrite that list, for the cases that are run");
  app.add_option("--data", options.data, "ONNX's backend/test/data folder")
      ->envname("MODELC_ONNX_CASES")
      ->check(CLI::ExistingDirectory)
      ->required();
  app.add_option("-j", options.jobs, "How many cases run at once")
      ->envname("MODELC_JOBS")
      ->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  return run(options) ? 0 : 1;
} catch (const std::exception &error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
