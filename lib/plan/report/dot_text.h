// Text in Graphviz's language that shows a model's names as they are.
#pragma once

#include <string>
#include <vector>

namespace modelc {

/// The attribute `label`, with these lines. Long ones are cut.
std::string dotLabel(const std::vector<std::string> &lines);

/// One line, for a label in Graphviz's HTML-like form.
std::string dotHtml(const std::string &line);

} // namespace modelc
