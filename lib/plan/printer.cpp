#include "plan/printer.h"

#include "ir/expr/expr_printer.h"
#include "kernel/printer.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

std::string nameOf(const Buffer &buffer) {
  return fmt::format("{}@{}", buffer.value.name(), toString(buffer.device));
}

std::string describe(const Launch &launch) {
  const auto names = std::views::transform(&Value::name);
  const auto schedule = std::ranges::find(launch.details, "schedule", &Details::value_type::first);
  return fmt::format(
      "{} = {}({}){}", fmt::join(launch.outputs | names, ", "), launch.kernel->name,
      fmt::join(launch.inputs | names, ", "),
      schedule == launch.details.end() ? "" : "  // " + std::get<std::string>(schedule->second));
}

std::string conditionOf(const Variant &variant) {
  std::vector<std::string> parts;
  if (!variant.levels.isEvery()) {
    auto levels = std::views::iota(0UZ, LevelSet::capacity) |
                  std::views::filter([&](size_t level) { return variant.levels.contains(level); });
    parts.push_back(fmt::format("level in {{{}}}", fmt::join(levels, ", ")));
  }
  if (!variant.guard.is(1))
    parts.push_back(exactText(variant.guard));
  if (variant.alignment > 1)
    parts.push_back(fmt::format("aligned to {}", variant.alignment));
  return parts.empty() ? "" : fmt::format("if {}", fmt::join(parts, " and "));
}

class Printer {
public:
  void print(const Steps &steps) {
    ++depth;
    for (const Step &step : steps)
      std::visit(*this, step.kind);
    --depth;
  }

  void line(std::string_view content, size_t extraDepth = 0) {
    text.append(2 * (depth + extraDepth), ' ');
    text += printable(content) + "\n";
  }

  void operator()(const CallStep &step) {
    if (!step.call.condition.is(1))
      line(fmt::format("only if {}:", exactText(step.call.condition)));
    const bool hasChoice = step.call.variants.size() > 1 || !step.call.levels().isEvery();
    for (const Variant &variant : step.call.variants) {
      const std::string condition = conditionOf(variant);
      if (&variant != &step.call.variants.front())
        line(condition.empty() ? "else" : "else " + condition);
      else if (hasChoice)
        line(condition);
      for (const Launch &launch : variant.launches)
        line(describe(launch), hasChoice ? 1 : 0);
    }
  }

  void operator()(const CopyStep &copy) {
    line(fmt::format("copy {} to {}{}", nameOf(copy.from), nameOf(copy.to),
                     copy.offset.is(0) ? "" : " at byte " + exactText(copy.offset)));
  }

  void operator()(const MeasureStep &measure) {
    line(fmt::format("{} = measure {}", exactText(measure.symbols), nameOf(measure.from)));
  }

  void operator()(const AssignStep &assign) {
    if (!assign.symbols.empty())
      line(fmt::format("{} = {}", exactText(assign.symbols), exactText(assign.values)));
  }

  void operator()(const Requirement &required) { line("require " + exactText(required.condition)); }

  void operator()(const LoopStep &loop) {
    line(fmt::format("for {} < {}{}", loop.iteration.name(), exactText(loop.tripCount),
                     loop.keepGoing.is(1) ? "" : " while " + exactText(loop.keepGoing)));
    print(loop.body);
  }

  std::string text;

private:
  size_t depth = 0;
};

} // namespace

std::string toString(const Steps &steps) {
  Printer printer;
  for (const Device device : {Device::Host, Device::Cuda})
    for (const Kernel *kernel : kernelsOn(device, steps))
      printer.text += toString(*kernel);
  printer.line("steps");
  printer.print(steps);
  return printer.text;
}

std::string toString(const Plan &plan) {
  constexpr std::array places{"input",    "output",         "weights at",
                              "arena at", "growing buffer", "state buffer"};
  Printer printer;
  if (plan.cpuLevels.size() > 1)
    for (size_t level = 0; level < plan.cpuLevels.size(); ++level)
      printer.line(fmt::format("level {} = {}", level, plan.cpuLevels[level]));
  printer.line("steps");
  printer.print(plan.steps);
  printer.line("buffers");
  for (const Buffer &buffer : plan.buffers) {
    const auto &[kind, position] = plan.locations.at(buffer);
    printer.line(fmt::format("{}: {}{} in {} {}", nameOf(buffer), buffer.value.dtype(),
                             exactText(buffer.value.shape()), places[std::to_underlying(kind)],
                             exactText(position)),
                 1);
  }
  return printer.text;
}

} // namespace modelc
