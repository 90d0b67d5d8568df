#include "cuda/codegen/printer.h"

#include "cuda/codegen/expr_printer.h"
#include "cuda/gpu_limits.h"
#include "runtime/core/program.h"
#include "support/error.h"

#include <algorithm>
#include <fmt/ranges.h>

namespace modelc::embedded {
std::string_view cudaPrelude();
std::string_view cudaArithmetic();
std::string_view cudaTensorCores();
std::string_view cudaMove();
} // namespace modelc::embedded

namespace modelc::cuda {
namespace {

class KernelPrinter {
public:
  explicit KernelPrinter(const Kernel &kernel) : kernel(kernel), expressions(kernel) {}

  std::string print(bool hasUncappedRegisters, bool startsEarly) {
    std::vector<std::string> parameters;
    forEachTensor([&](const Value &tensor, const std::string &type) {
      // It lets nvcc move loads above any wait, so it is only for what no other block writes.
      const bool isUnchanging = !startsEarly && type.starts_with("const ");
      parameters.push_back(
          fmt::format("{} *{}{}_", type, isUnchanging ? "__restrict__ " : "", tensor.name()));
    });
    for (const Expr &symbol : kernel.symbols)
      parameters.push_back(fmt::format("long long {}_", expressions.print(symbol)));
    if (kernel.checksIndices)
      parameters.emplace_back("int *status_, long long firstCode");
    if (kernel.hasCounters())
      parameters.emplace_back("unsigned *counters_");

    line("extern \"C\" __global__ void __launch_bounds__({}{}) {}(\n    {}) {{",
         kernel.thread.extent(), hasUncappedRegisters ? ", 1" : "", kernel.name,
         fmt::join(parameters, ",\n    "));
    ++depth;
    if (startsEarly)
      line("awaitPreviousKernel();");
    declareEverything();
    --depth;
    printBlock(kernel.body);
    line("}}\nMODELC_KERNEL({})", kernel.name);
    return text;
  }

  void operator()(const Declare &s) {
    begin({s.value});
    line("{} {} = {};", typeOf(s.variable), s.variable.name(), expressions.print(s.value));
  }

  void operator()(const Assign &s) {
    // Listing the values twice has them named, and so computed before any variable changes.
    Exprs roots = s.values;
    if (roots.size() > 1)
      roots.insert(roots.end(), s.values.begin(), s.values.end());
    begin(roots);
    for (size_t i = 0; i < s.values.size(); ++i)
      line("{} = {};", s.variables[i].name(), expressions.print(s.values[i]));
  }

  void operator()(const Write &s) {
    Exprs roots;
    for (const Store &store : s.stores)
      roots.insert(roots.end(), {store.predicate, store.offset, store.value});
    begin(roots);
    for (const Store &store : s.stores)
      line("{}", expressions.print(store));
  }

  void operator()(const For &s) {
    begin({s.axis.extent()});
    if (s.kind == LoopKind::Unrolled)
      line("#pragma unroll");
    line("for ({0} {1} = 0; {1} < ({2}); ++{1}) {{", typeOf(s.axis), s.axis.name(),
         expressions.print(s.axis.extent()));
    printBlock(s.body);
    line("}}");
  }

  void operator()(const If &s) {
    begin({s.condition});
    line("if ({}) {{", expressions.print(s.condition));
    printBlock(s.then);
    if (!s.otherwise.empty())
      line("}} else {{");
    printBlock(s.otherwise);
    line("}}");
  }

  void operator()(const Intrinsic &s) {
    Exprs roots = s.arguments;
    for (const Address &address : s.addresses)
      roots.push_back(address.offset);
    begin(roots);
    std::vector<std::string> parts;
    for (const Address &address : s.addresses)
      parts.insert(parts.end(), {address.buffer.name(), expressions.print(address.offset)});
    for (const Expr &argument : s.arguments)
      parts.push_back(expressions.print(argument));
    const std::string immediates =
        s.immediates.empty() ? "" : fmt::format("<{}>", fmt::join(s.immediates, ", "));
    line("{}{}{}({});",
         s.result.defined() ? fmt::format("const {} {} = ", typeOf(s.result), s.result.name()) : "",
         s.function, immediates, fmt::join(parts, ", "));
  }

  void operator()(const Verbatim &s) {
    line("#line 1 \"{}\"\n{}", pluginSourceName, s.text);
    line("#line 1 \"kernels.cu\"");
  }
  void operator()(const Barrier &) { line("__syncthreads();"); }
  void operator()(const Prefetch &) { throw internalError("a prefetch in a GPU kernel"); }

private:
  template <class... Args> void line(fmt::format_string<Args...> format, Args &&...args) {
    text += std::string(2 * depth, ' ') + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  template <class Action> void forEachTensor(const Action &action) const {
    for (const Value &input : kernel.inputs)
      action(input, fmt::format("const {}", elementType(input.dtype())));
    for (const Value &output : kernel.outputs)
      action(output, std::string(elementType(output.dtype())));
  }

  void declareEverything() {
    for (const Expr &symbol : kernel.symbols)
      line("const {0} {1} = {1}_;", typeOf(symbol), expressions.print(symbol));
    const auto declareTensor = [&](const Value &tensor, const std::string &type) {
      line("const Global<{0}> {1}({1}_, \"{1}\", {2});", type, tensor.name(),
           expressions.print(tensor.size()));
    };
    // The table of sizes comes first, since the other tensors' may be among them.
    const Value table = kernel.loadedSizes.empty() ? Value() : kernel.inputs.back();
    if (table.defined())
      declareTensor(table, "const long long");
    for (const auto &[size, position] : kernel.loadedSizes)
      line("const {} {} = {}.load({});", typeOf(size), expressions.print(size), table.name(),
           position);
    forEachTensor([&](const Value &tensor, const std::string &type) {
      if (tensor != table)
        declareTensor(tensor, type);
    });
    if (kernel.checksIndices)
      line("const Global<int> status(status_, \"status\", 1);");
    int64_t dynamicBytes = 0, counters = 0;
    for (const auto &[buffer, space] : kernel.locals) {
      if (space == LocalBuffer::Space::Shared && kernel.dynamicSharedBytes() > 0)
        line("MODELC_DYNAMIC_SHARED({}, {}, {}, {});", elementType(buffer.dtype()), buffer.name(),
             buffer.size(), std::exchange(dynamicBytes, dynamicBytes + sharedBytesOf(buffer)));
      else if (space == LocalBuffer::Space::Shared)
        line("MODELC_SHARED({}, {}, {});", elementType(buffer.dtype()), buffer.name(),
             buffer.size());
      else if (space == LocalBuffer::Space::Counters)
        line("const Global<unsigned> {0}(counters_ + {1}, \"{0}\", {2});", buffer.name(),
             std::exchange(counters, counters + buffer.size().bounds().max), buffer.size());
      else
        line("{} {}[{}];", elementType(buffer.dtype()), buffer.name(), buffer.size());
    }
    invariant(counters <= runtime::cudaCounterCount, "a kernel has too many counters");
    if (!kernel.task.extent().is(1))
      line("const {} task = blockIdx.x;", typeOf(kernel.task));
    line("const int thread = threadIdx.x;");
  }

  void begin(const Exprs &roots) {
    for (const std::string &declaration : expressions.begin(roots))
      line("{}", declaration);
  }

  void printBlock(const Block &block) {
    ++depth;
    for (const Statement &statement : block)
      std::visit(*this, statement.kind);
    --depth;
  }

  const Kernel &kernel;
  ExprPrinter expressions;
  std::string text;
  size_t depth = 0;
};

bool usesTensorCores(const Kernel *kernel) {
  bool found = false;
  forEachStatement(kernel->body, [&](const Statement &statement) {
    const auto *call = std::get_if<Intrinsic>(&statement.kind);
    found |= call && isTensorCoreInstruction(call->function);
  });
  return found;
}

} // namespace

std::string printSource(const Steps &steps, const SourceOptions &options) {
  const std::vector<const Kernel *> kernels = kernelsOn(Device::Cuda, steps);
  std::string source =
      fmt::format("{}{}\n{}\n{}", sourceSignature,
                  options.hasDependentLaunch ? "#define MODELC_DEPENDENT_LAUNCH\n" : "",
                  embedded::cudaPrelude(), embedded::cudaArithmetic());
  if (std::ranges::any_of(kernels, usesTensorCores))
    source += fmt::format("\n{}", embedded::cudaTensorCores());
  if (movesOnGpu(steps))
    source += fmt::format("\n{}", embedded::cudaMove());
  for (const Kernel *kernel : kernels)
    source += "\n" + KernelPrinter(*kernel).print(options.uncapped.contains(kernel->name),
                                                  options.hasDependentLaunch);
  return source;
}

} // namespace modelc::cuda
