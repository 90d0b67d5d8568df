#include "driver/header.h"

#include "plan/static_memory.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

namespace modelc {
namespace {

/// Breaks up whatever could end a comment, start one, or be read as a trigraph.
std::string insideComment(std::string_view text) {
  std::string result = " ";
  for (const char c : printable(text)) {
    const std::string pair{result.back(), c};
    if (pair == "*/" || pair == "/*" || pair == "??")
      result += ' ';
    result += c;
  }
  return " *" + result + "\n";
}

std::string meaningOf(const Value &port, const Plan &plan) {
  const auto &[strings, labels] = plan.meanings;
  if (const auto found = labels.find(port.name()); found != labels.end())
    return std::visit([](const auto &list) { return fmt::format(", the scores of {}", list); },
                      found->second);
  return strings.contains(port.name()) ? ", strings padded with zeros" : "";
}

std::string identifierOf(const Plan &plan) {
  // Non-ASCII bytes are written in hexadecimal, or all Chinese names of one length would collide.
  std::string spelled;
  for (const unsigned char c : plan.name)
    spelled += c < 0x80 ? std::string(1, static_cast<char>(c)) : fmt::format("x{:02x}", c);
  return toIdentifier(spelled);
}

/// Defines an alias of the entry point in which each non-ASCII byte is a plain `_`.
std::string macroForShortName(const Plan &plan) {
  const std::string name = toIdentifier(plan.name) + "_get_api";
  return name == entryPointOf(plan)
             ? ""
             : fmt::format("#ifndef {0}\n#define {0} {1}\n#endif\n", name, entryPointOf(plan));
}

std::string macroForWorkspace(const Plan &plan) {
  std::string name = identifierOf(plan);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  return fmt::format(R"(
/* Enough for every run, at any alignment. Pass it as ModelcRunOptions.host_workspace. */
#define {}_WORKSPACE_BYTES {}
)",
                     name, staticMemoryOf(plan).workspaceBytes);
}

} // namespace

std::string entryPointOf(const Plan &plan) { return identifierOf(plan) + "_get_api"; }

std::string generateHeader(const Plan &plan, std::string_view extension,
                           Architecture architecture) {
  std::string summary = insideComment(
      fmt::format("{}{}, compiled by modelc for {}.", plan.name, extension, plan.target));
  const auto list = [&](std::string_view side, const std::vector<Buffer> &ports) {
    for (size_t i = 0; i < ports.size(); ++i)
      summary += insideComment(fmt::format("  {} {}: {} '{}'{}", side, i, typeName(ports[i].value),
                                           ports[i].value.name(), meaningOf(ports[i].value, plan)));
  };
  list("input", plan.inputs);
  list("output", plan.outputs);
  std::vector<Buffer> states;
  states.reserve(plan.states.size());
  for (const PlannedState &state : plan.states)
    states.push_back({state.input});
  list("state", states);
  return fmt::format(R"(/*
{} */

{}
#ifdef __cplusplus
extern "C"
#endif
const ModelcApi *{}(uint32_t version);
{})",
                     summary, standaloneRuntimeHeader(), entryPointOf(plan),
                     macroForShortName(plan) +
                         (architecture == Architecture::Thumb ? macroForWorkspace(plan) : ""));
}

} // namespace modelc
