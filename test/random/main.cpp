// The random round: `tools/dev random`. Each batch has a process of its own, so that a crash names
// its case and costs no other.
#include "ir/expr/shape.h"
#include "random/batch.h"
#include "support/interrupt.h"
#include "support/parallel.h"
#include "support/process.h"
#include "support/text.h"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <sys/resource.h>

#include <atomic>
#include <cstring>

using namespace modelc;
using namespace modelc::test;

namespace {

/// Enough to make starting nvcc and the simulator's compiler a small part of the time.
constexpr uint64_t defaultBatchSize = 25;
/// Of CPU time: far more than a batch takes.
constexpr rlim_t secondsPerBatch = 600;

struct Options {
  uint64_t first = 0;
  uint64_t cases = 5000;
  uint64_t batchSize = defaultBatchSize;
  std::string target;
  int jobs = availableCpus();
  bool isWorker = false;
  bool printsModels = false;
};

std::string describe(const Error &error) {
  return fmt::format("{}\n", fmt::join(concat({error.what()}, error.notes()), "\n"));
}

class Round {
public:
  explicit Round(const Options &options) : options(options), targets(roundTargets()) {
    if (options.target.empty())
      return;
    std::vector<std::string> names;
    names.reserve(targets.size());
    for (const RoundTarget &target : targets)
      names.push_back(target.name);
    std::erase_if(targets, [&](const RoundTarget &t) { return t.name != options.target; });
    if (targets.empty())
      throw usageError("this machine's targets are {}", fmt::join(names, ", "));
  }

  /// Checks all the cases as one batch in this process, or only prints their models.
  bool work() const {
    const rlimit time{secondsPerBatch, secondsPerBatch}, noCore{};
    setrlimit(RLIMIT_CPU, &time);
    setrlimit(RLIMIT_CORE, &noCore);
    const std::vector<Case> cases = casesOf({options.first, options.cases}, targets[0]);
    if (options.printsModels) {
      for (const Case &one : cases)
        printModel(one);
      return true;
    }
    const std::string faults = checkCases(cases, targets[0]);
    fmt::print("{}", faults);
    return faults.empty();
  }

  bool run() {
    const uint64_t end = options.first + options.cases;
    std::vector<Batch> batches;
    for (uint64_t seed = options.first; seed < end; seed += batches.back().count)
      batches.push_back(
          {seed, std::min(options.batchSize - (seed % options.batchSize), end - seed)});
    parallelFor(batches.size(), options.jobs, [&](size_t i) {
      check(batches[i], targets[batches[i].first / options.batchSize % targets.size()]);
    });
    fmt::print("{} from seed {}: {}\n", counted(options.cases, "case", "cases"), options.first,
               counted(failures, "failure", "failures"));
    return failures == 0;
  }

private:
  static void printModel(const Case &one) {
    fmt::print("{}\n", one.model.text());
    for (const auto &[name, range] : one.model.options.dimensions)
      fmt::print("# {} lies in {}..{}, and is {}, {} and {}\n", name, range.min, range.max,
                 one.runs[0].dimensions.at(name), one.runs[1].dimensions.at(name),
                 one.runs[2].dimensions.at(name));
  }

  static std::vector<std::string> argumentsFor(const Batch &batch, const RoundTarget &target) {
    return {fmt::format("--first={}", batch.first), fmt::format("--cases={}", batch.count),
            "--target=" + target.name};
  }

  static ProcessResult start(const char *mode, const Batch &batch, const RoundTarget &target) {
    const std::string self = std::filesystem::read_symlink("/proc/self/exe");
    return runProcess(concat({self, mode}, argumentsFor(batch, target)));
  }

  /// Halves a batch that fails until it has the cases that do. Returns whether all passed.
  bool check(const Batch &batch, const RoundTarget &target) {
    const ProcessResult result = start("--worker", batch, target);
    if (result.status == 0)
      return true;
    // A missing tool would fail every case alike.
    if (result.status == std::to_underlying(ErrorKind::Environment))
      throw environmentError("{}", result.output);
    if (const uint64_t half = batch.count / 2; half > 0) {
      const bool firstPassed = check({batch.first, half}, target);
      if (!check({batch.first + half, batch.count - half}, target) || !firstPassed)
        return false;
    }
    report(batch, target, result);
    return false;
  }

  void report(const Batch &batch, const RoundTarget &target, const ProcessResult &result) {
    ++failures;
    const std::string signal =
        result.status > 128 ? fmt::format("killed: {}\n", strsignal(result.status - 128)) : "";
    fmt::print("FAILED: tools/dev random {}\n{}{}{}{}\n",
               fmt::join(argumentsFor(batch, target), " "), signal, result.output, result.errors,
               start("--print", batch, target).output);
    std::fflush(stdout);
  }

  const Options &options;
  std::vector<RoundTarget> targets;
  std::atomic<size_t> failures = 0;
};

} // namespace

int main(int argc, char **argv) try {
  Options options;
  CLI::App app("Checks seeded random models against the interpreter.");
  app.option_defaults()->always_capture_default();
  app.add_option("--cases", options.cases, "How many")->check(CLI::PositiveNumber);
  app.add_option("--first", options.first, "The seed of the first");
  app.add_option("--target", options.target, "Run them all on this one");
  app.add_option("--batch", options.batchSize, "How many share a model and a target")
      ->check(CLI::PositiveNumber);
  app.add_option("--jobs", options.jobs, "How many batches run at once")
      ->check(CLI::PositiveNumber);
  app.add_flag("--print", options.printsModels, "Only print their models");
  app.add_flag("--worker", options.isWorker, "Run them as one batch in this process, to debug it");
  CLI11_PARSE(app, argc, argv);

  cleanUpOnInterrupt();
  Round round(options);
  return (options.isWorker || options.printsModels ? round.work() : round.run()) ? 0 : 1;
} catch (const Error &error) {
  fmt::print("{}", describe(error));
  return std::to_underlying(error.kind());
}
