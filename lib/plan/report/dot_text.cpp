#include "plan/report/dot_text.h"

#include "plan/report/json_text.h"

#include <fmt/format.h>

#include <map>

namespace modelc {
namespace {

constexpr size_t longestLine = 64;

std::string escaped(std::string line, const std::map<char, std::string_view> &escapes) {
  for (const std::string_view notInXml : {"\uFFFE", "\uFFFF"})
    for (size_t at = 0; (at = line.find(notInXml)) != std::string::npos;)
      line.replace(at, notInXml.size(), "?");
  std::string text;
  for (const char c : shortened(std::move(line), longestLine))
    text += escapes.contains(c) ? escapes.at(c) : std::string_view(&c, 1);
  return text;
}

} // namespace

std::string dotLabel(const std::vector<std::string> &lines) {
  std::string text;
  // Graphviz would read entities such as &lt; even here.
  for (const std::string &line : lines)
    text += (text.empty() ? "" : "\\n") +
            escaped(line, {{'&', "&amp;"}, {'"', "\\\""}, {'\\', "\\\\"}});
  return fmt::format("label=\"{}\"", text);
}

std::string dotHtml(const std::string &line) {
  return escaped(line, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'\\', "\\\\"}});
}

} // namespace modelc
