#include "tune/library_testbed.h"

#include "runner/compare.h"
#include "tune/call_map.h"
#include "tune/levels.h"

namespace modelc {
namespace {

/// The other side has just had the caches and the cores, and its workers may still be spinning.
constexpr double warmUpMs = 2;
/// A run this long has replaced what the caches held many times over, and needs no warming up.
constexpr double longRunMs = 30;
/// One measurement is the median of the runs in this time, up to a limit. It is short, so that the
/// machine's speed is the same for the other side's.
constexpr double measurementMs = 5;
constexpr size_t mostRunsInMeasurement = 100;

bool haveSameBits(const Tensor &a, const Tensor &b) {
  return a.extents() == b.extents() && std::ranges::equal(a.bytes(), b.bytes());
}

/// The same without the name of the library, which the user has never seen.
Error withoutPath(const Error &error, const Path &library) {
  std::string_view text = error.what();
  if (const std::string prefix = library.string() + ": "; text.starts_with(prefix))
    text.remove_prefix(prefix.size());
  return {error.kind(), std::string(text)};
}

} // namespace

/// One library of the model.
class LibraryTestbed::Build {
public:
  Build(const Graph &graph, CompileOptions options, const Picks &picks) {
    Decisions decisions;
    options.library = folder / "model.so";
    const size_t level = levelOfThisMachine(cpuLevelsFor(options));
    if (options.target == Target::Cuda)
      options.tuning = following(picks, decisions);
    else
      options.tuningOfLevel[level] = following(picks, decisions);
    options.onPlan = [&](const Plan &plan) { calls = CallMap(plan, level, decisions); };
    compile(graph, options);
    library.emplace(options.library);
  }

  /// Runs it for the first time. Returns the outputs, and then the states.
  std::vector<Tensor> start(const Workload &workload, int64_t threads) try {
    model.emplace(*library, ModelOptions{.threads = threads});
    if (!library->states().empty())
      model->startEachRunFrom(workload.states);
    // NOLINTNEXTLINE(modernize-make-unique): a Binding cannot be moved.
    binding.reset(new CompiledModel::Binding(model->bind(workload.inputs)));
    std::vector<Tensor> results = model->run(workload.inputs);
    for (const PortInfo &state : library->states())
      results.push_back(model->state(state));
    run();
    return results;
  } catch (const Error &error) {
    throw withoutPath(error, library->path());
  }

  ChoiceTimes timeChoices() {
    std::map<std::string, std::vector<double>> samples;
    repeat([&] {
      for (const auto &[key, ms] : calls.timesOfChoices(timeEntries()))
        samples[key].push_back(ms);
    });
    ChoiceTimes times;
    for (auto &[key, own] : samples)
      times[key] = summarize(std::move(own)).medianMs;
    return times;
  }

  double timeModel() {
    std::vector<double> samples;
    repeat([&] { samples.push_back(run()); });
    return summarize(std::move(samples)).medianMs;
  }

  const TemporaryDirectory folder;
  CallMap calls;
  std::optional<CompiledLibrary> library;

private:
  double run(const CompiledModel::Observer &observer = {}) {
    const Stopwatch stopwatch;
    model->run(*binding, observer);
    const double ms = stopwatch.milliseconds();
    shortestRunMs = std::min(shortestRunMs, ms);
    return ms;
  }

  std::vector<double> timeEntries() {
    std::vector<double> entryMs(calls.entryCount());
    const Stopwatch stopwatch;
    double previous = 0;
    run([&](const ModelcCall &call) {
      const double now = stopwatch.milliseconds();
      entryMs.at(call.index) += now - std::exchange(previous, now);
    });
    return entryMs;
  }

  void repeat(const std::function<void()> &timeOneRun) {
    for (const Stopwatch warmUp; shortestRunMs < longRunMs && warmUp.milliseconds() < warmUpMs;)
      run();
    const Stopwatch stopwatch;
    size_t runs = 0;
    do {
      timeOneRun();
    } while (++runs < mostRunsInMeasurement && stopwatch.milliseconds() < measurementMs);
  }

  std::optional<CompiledModel> model;
  std::unique_ptr<const CompiledModel::Binding> binding;
  double shortestRunMs = longRunMs;
};

LibraryTestbed::LibraryTestbed(Graph graph, CompileOptions options, int64_t threads,
                               InputSource readInputs, Stopwatch clock, bool simulates)
    : graph(std::move(graph)), options(std::move(options)), threads(threads),
      readInputs(std::move(readInputs)), clock(clock), simulates(simulates) {}

LibraryTestbed::~LibraryTestbed() = default;

std::unique_ptr<LibraryTestbed::Build> LibraryTestbed::build(const Picks &picks) {
  auto built = std::make_unique<Build>(graph, options, picks);
  if (simulates && built->library->usesGpu()) {
    const Path source = Path(built->library->path()).replace_extension(".cu");
    if (simulator)
      simulator->useSource(source);
    else
      simulator.emplace(source, cuda::SimulatorOptions{.architecture = gpuToTuneFor(options)});
  }
  return built;
}

std::vector<KernelChoice> LibraryTestbed::buildBaseline(const Picks &picks) {
  baseline = build(picks);
  std::optional<std::vector<Tensor>> given;
  if (readInputs)
    given = readInputs(namesOf(baseline->library->inputs()));
  workload = workloadFor(graph, *baseline->library, given);
  if (!workload.assumed.empty())
    options.onWarning(usageError("tuning for {}; give the sizes that matter with --typical NAME=N",
                                 toString(workload.assumed)));
  // The rivals would only say the same again.
  options.onWarning = [](const Error &) {};
  options.onNote = [](std::string_view) {};

  try {
    expected = baseline->start(workload, threads);
  } catch (const Error &error) {
    constexpr std::string_view place = "cannot run the model to time it";
    if (error.kind() != ErrorKind::Usage || given)
      throw error.within(place);
    throw error.within(place).withNote(
        "give sizes that suit it with --typical, or real inputs with --input "
        "or --data");
  }
  return baseline->calls.choicesAt(workload.dimensions);
}

std::optional<std::string> LibraryTestbed::buildRival(const Picks &picks) try {
  rival.reset();
  rival = build(picks);
  const std::vector<Tensor> results = rival->start(workload, threads);
  const std::vector<PortInfo> ports = concat(rival->library->outputs(), rival->library->states());
  for (size_t i = 0; i < results.size(); ++i) {
    if (haveSameBits(results[i], expected[i]))
      continue;
    const Comparison comparison =
        compare(results[i], expected[i], {.precision = std::string(toString(options.precision))});
    if (!comparison.matches)
      return fmt::format("it changes '{}': {}", ports[i].name, comparison.summary);
  }
  return std::nullopt;
} catch (const Error &error) {
  // The baseline was built and run in the same way, so only the machine can be at fault otherwise.
  if (error.kind() == ErrorKind::Environment)
    throw;
  return error.what();
}

ChoiceTimes LibraryTestbed::timeChoices(Side side) { return buildOn(side).timeChoices(); }

double LibraryTestbed::timeModel(Side side) { return buildOn(side).timeModel(); }

} // namespace modelc
