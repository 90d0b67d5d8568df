// What schedules write the loop IR with.
#pragma once

#include "kernel/launch.h"
#include "kernel/vectorize.h"

#include <map>

namespace modelc {

/// Builds a kernel in the order it reads. Constant conditions and trivial loops leave no trace.
class KernelBuilder {
public:
  using Body = std::function<void()>;

  explicit KernelBuilder(std::string name, VectorStyle style = VectorStyle::Simd);

  /// Sets how many tasks (GPU blocks) and threads run, and returns the current one's number.
  Expr tasks(const Expr &count);
  Expr threads(int64_t count);

  Value local(std::string_view name, DType type, const Expr &size, LocalBuffer::Space space);
  /// Names a value so that it is computed once. An Index keeps its bounds, but hides its structure.
  Expr let(std::string_view name, const Expr &value);
  /// A variable that may be assigned.
  Expr declare(std::string_view name, const Expr &initial);
  void assign(Exprs variables, Exprs values);
  void write(Stores stores);

  void loop(std::string_view name, const Expr &extent,
            const std::function<void(const Expr &)> &body, LoopKind kind = LoopKind::Serial);
  /// One loop inside another for each extent.
  void nest(std::string_view name, const Shape &extents,
            const std::function<void(const Indices &)> &body, LoopKind kind = LoopKind::Serial);
  void when(const Expr &condition, const Body &then, const Body &otherwise = {});
  void barrier();
  void prefetch(const Value &buffer, const Expr &offset, int64_t level = 2);
  void call(Intrinsic intrinsic);
  /// Returns a variable for the result.
  Expr call(Intrinsic intrinsic, std::string_view name, DType type, int lanes = 1);

  /// Turns the tensors into parameters and lowers what no emitter handles. `lower` may then
  /// expand each whole expression further.
  Launch finish(const ExprChange &lower = std::identity());

private:
  std::string freshName(std::string_view name);
  Block capture(const Body &body);

  Kernel kernel;
  VectorStyle style;
  std::map<std::string, int, std::less<>> nameCounts;
};

} // namespace modelc
