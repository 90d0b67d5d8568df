// Makes one visitor for std::visit out of several lambdas.
#pragma once

namespace modelc {

template <class... Cases> struct Overloaded : Cases... {
  using Cases::operator()...;
};

} // namespace modelc
