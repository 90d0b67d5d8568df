// Reuses the stacks of the fibers that simulate GPU threads, since mapping a stack costs more than
// running most threads.
#pragma once

#include <boost/context/stack_context.hpp>

#include <vector>

namespace modelc::cuda::simulation {

class StackPool {
public:
  using Stack = boost::context::stack_context;

  /// What Boost.Context calls a StackAllocator.
  struct Lender {
    StackPool *pool;

    Stack allocate() const;
    void deallocate(Stack stack) const noexcept { pool->idle.push_back(stack); }
  };

  StackPool() = default;
  StackPool(const StackPool &) = delete;
  StackPool &operator=(const StackPool &) = delete;
  ~StackPool();

  Lender lender() { return {this}; }

private:
  Stack grow();

  std::vector<Stack> mapped;
  std::vector<Stack> idle;
};

} // namespace modelc::cuda::simulation
