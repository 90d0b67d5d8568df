#include "partition/backend.h"

#include <fmt/format.h>

namespace modelc {

std::optional<std::string> whyNoCodeFor(Device device, const Node &node) {
  if (const auto *custom = node.as<Extern>();
      custom && !(device == Device::Host ? custom->forHost : custom->forGpu))
    return fmt::format("{} has no implementation for {}", node.origins[0].opType, toString(device));
  if (const std::vector<Node> *body = bodyOf(node))
    for (const Node &inner : *body)
      if (std::optional<std::string> reason = whyNoCodeFor(device, inner))
        return reason;
  return std::nullopt;
}

} // namespace modelc
