#include "schedule/extern_call.h"

#include "ir/expr/shape.h"
#include "kernel/size_arguments.h"

#include <fmt/format.h>

namespace modelc {
namespace {

Values asParameters(const Values &tensors, std::string_view prefix) {
  Values parameters;
  for (const Value &tensor : tensors)
    parameters.emplace_back(fmt::format("{}{}", prefix, parameters.size()), tensor.dtype(),
                            Shape{tensor.size()});
  return parameters;
}

Kernel kernelFor(const KernelSource &source, const Values &inputs, const Values &outputs) {
  Kernel kernel{.name = source.name,
                .inputs = asParameters(inputs, "in"),
                .outputs = asParameters(outputs, "out"),
                .task = axis("task", source.blocks),
                .thread = axis("thread", source.threads)};
  for (const Expr &size : source.sizes)
    kernel.body.push_back(
        {Declare{variable(fmt::format("size{}", kernel.body.size()), DType::Int64),
                 cast(DType::Int64, size)}});
  kernel.body.push_back({Verbatim{source.body}});

  Exprs mentioned = source.sizes;
  for (const Value &tensor : concat(inputs, outputs))
    mentioned.push_back(tensor.size());
  kernel.symbols = sizeArguments(mentioned);
  return kernel;
}

} // namespace

Call callExtern(const ExternCode &code, const Values &inputs, const Values &outputs,
                Origins origins) {
  Launch launch{.inputs = inputs, .outputs = outputs};
  if (const auto *routine = std::get_if<Routine>(&code)) {
    launch.kernel = std::make_shared<const Kernel>(
        Kernel{.name = routine->symbol, .task = axis("task", 1), .thread = axis("thread", 1)});
    launch.routine = *routine;
  } else {
    launch.kernel =
        std::make_shared<const Kernel>(kernelFor(std::get<KernelSource>(code), inputs, outputs));
  }
  return {{Variant{{std::move(launch)}}}, std::move(origins)};
}

} // namespace modelc
