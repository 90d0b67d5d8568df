#include "onnx/import/last_token.h"

#include "ir/graph/builder.h"
#include "onnx/import/axes.h"
#include "support/error.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {

void keepLastToken(Graph &graph, const std::string &output) {
  const auto found = std::ranges::find(graph.outputs, output, &Value::name);
  if (found == graph.outputs.end())
    throw usageError("--last-token {}: the model has no such output", output)
        .withNote(
            fmt::format("its outputs are {}", graph.outputs | std::views::transform(&Value::name)));
  if (std::ranges::contains(graph.states, found - graph.outputs.begin(), &State::output))
    throw usageError("--last-token {}: --state keeps that output whole", output);
  if (graph.meanings.strings.contains(output) || graph.meanings.labels.contains(output))
    throw usageError("--last-token {}: that output holds strings or a ZipMap's scores", output);
  const Value &whole = *found;
  if (whole.rank() < 2 || whole.shape()[1].is(0))
    throw usageError("--last-token {}: the output is {}, which has no position along axis 1",
                     output, typeName(whole));
  const Expr length = whole.shape()[1];
  if (length.is(1))
    return;

  const Origin origin{output, std::string(lastTokenOperator), graph.originCount++};
  Builder builder(origin);
  const Requirement hasLast{length > 0,
                            fmt::format("--last-token {}: there is no token", printable(output))};
  if (length.isMeasured())
    builder.add(hasLast);
  else if (!hasLast.condition.is(1))
    graph.requirements.push_back(hasLast);
  const Value last =
      builder.copy(builder.map(replaced(whole.shape(), 1, 1), [&](const Indices &at) {
        return whole(replaced(at, 1, length - 1));
      }));
  whole.rename(output + ".all");
  last.rename(output);
  graph.nodes.push_back(
      {Composite{origin.opType, {}, builder.takeNodes(), 1}, {whole}, {last}, {origin}});
  *found = last;
}

} // namespace modelc
