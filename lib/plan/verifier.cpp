#include "plan/verifier.h"

#include "ir/expr/emptiness.h"
#include "support/error.h"
#include "support/flat_hash.h"

#include <algorithm>

namespace modelc {
namespace {

void expect(bool holds, std::string_view subject, std::string_view problem) {
  if (!holds)
    throw internalError(fmt::format("invalid plan: '{}' {}", subject, problem));
}

bool fit(const Values &arguments, const Values &parameters) {
  return std::ranges::equal(arguments, parameters, [](const Value &a, const Value &b) {
    return a.dtype() == b.dtype() && a.size() == b.size();
  });
}

/// Goes through the steps of one CPU level once, and keeps track of which buffers hold their
/// values.
class Verifier {
public:
  Verifier(const Plan &plan, size_t level)
      : plan(plan), level(level), valid(plan.inputs.begin(), plan.inputs.end()) {
    for (const PlannedState &state : plan.states)
      valid.insert(state.before());
    forEachStep(plan.steps, [&](const Step &step) { std::visit(*this, step.kind); });
    for (const PlannedState &state : plan.states)
      read(state.after());
    for (const Buffer &output : plan.outputs)
      read(output);
  }

  void operator()(const CallStep &step) {
    if (step.call.levels().isEvery())
      check(step);
    else if (step.call.levels().contains(level))
      check({step.call.atLevel(level), step.device});
  }

  void operator()(const CopyStep &copy) {
    read(copy.from);
    write(copy.to);
  }

  void operator()(const MeasureStep &measure) { read(measure.from); }

  void operator()(const auto &) {}

private:
  struct Tenant {
    Buffer buffer;
    int64_t end;
  };

  void check(const CallStep &step) {
    const Variant &last = step.call.variants.back();
    expect(last.guard.is(1) && last.alignment == 1, step.call.fallback().kernel->name,
           "is the last variant, but may not apply");
    std::vector<Buffer> prepared;
    for (const Variant &variant : step.call.variants) {
      // What one variant prepares, the others have not.
      for (const Buffer &operand : prepared)
        valid.erase(operand);
      for (const Launch &launch : variant.launches) {
        checkConditions(launch, step);
        check(launch, step.device);
        if (&launch != &variant.launches.back())
          prepared.push_back({launch.outputs.at(0), step.device});
      }
    }
    for (const Buffer &operand : prepared)
      conditions[operand] = whenRead(step.call, operand.value);
  }

  void checkConditions(const Launch &launch, const CallStep &step) const {
    for (const Value &input : launch.inputs)
      if (const auto found = conditions.find({input, step.device}); found != conditions.end())
        expect(found->second.defined() && found->second == whenRead(step.call, input), input.name(),
               "is read where it may not have been prepared");
  }

  void check(const Launch &launch, Device device) {
    const Kernel &kernel = *launch.kernel;
    expect(launch.routine ||
               (fit(launch.inputs, kernel.inputs) && fit(launch.outputs, kernel.outputs)),
           kernel.name, "is launched on tensors that do not fit its parameters");
    // Outputs come first, since none may lie over an input.
    for (const Value &output : launch.outputs)
      write({output, device});
    for (const Value &input : launch.inputs)
      read({input, device});
  }

  const Location &locationOf(const Buffer &buffer) const {
    expect(plan.locations.contains(buffer), buffer.value.name(), "has no location");
    return plan.locations.at(buffer);
  }

  void read(const Buffer &buffer) const {
    expect(locationOf(buffer).kind == Location::Kind::Weights || valid.contains(buffer) ||
               isAlwaysEmpty(buffer.value),
           buffer.value.name(), "is read before it is written, or after it is overwritten");
  }

  void write(const Buffer &buffer) {
    const auto &[kind, position] = locationOf(buffer);
    expect(kind != Location::Kind::Input && kind != Location::Kind::Weights, buffer.value.name(),
           "may not be written");
    const std::optional<int64_t> start = position.asInteger();
    const int64_t bytes = buffer.value.bytes().asInteger().value_or(0);
    if (kind == Location::Kind::Arena && start && bytes > 0)
      occupy(buffer, *start, *start + bytes);
    valid.insert(buffer);
  }

  void occupy(const Buffer &buffer, int64_t start, int64_t end) {
    std::map<int64_t, Tenant> &tenants = arenas[std::to_underlying(buffer.device)];
    for (auto after = tenants.lower_bound(end);
         after != tenants.begin() && std::prev(after)->second.end > start;) {
      valid.erase(std::prev(after)->second.buffer);
      tenants.erase(std::prev(after));
    }
    tenants.emplace(start, Tenant{buffer, end});
  }

  const Plan &plan;
  size_t level;
  FlatSet<Buffer, Buffer::Hash> valid;
  /// The operands that only some variants of an earlier call prepare, and when those run.
  BufferMap<Expr> conditions;
  /// For each device, what lies in its arena, by offset.
  std::array<std::map<int64_t, Tenant>, deviceCount> arenas;
};

} // namespace

void verify(const Plan &plan) {
  for (size_t level = 0; level < std::max<size_t>(plan.cpuLevels.size(), 1); ++level)
    Verifier{plan, level};
}

} // namespace modelc
