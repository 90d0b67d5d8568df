#include "ir/graph/port_meaning.h"

#include "ir/expr/shape.h"

namespace modelc {

std::string typeName(const Value &port, bool isString) {
  return isString ? "string" + toString(Shape(port.shape().begin(), port.shape().end() - 1))
                  : typeName(port);
}

} // namespace modelc
