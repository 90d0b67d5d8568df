// The form of a plan that programs read, and that every other dump is made from.
#pragma once

#include "plan/plan.h"

namespace modelc {

/// The plan as NAME.graph.json; docs/reference/graph-json.md describes it.
std::string toGraphJson(const Plan &plan);

} // namespace modelc
