#include "plugin/plugin_builder.h"

#include "ir/tensor/onnx_types.h"
#include "support/text.h"

#include <algorithm>

namespace modelc {
namespace {

/// CUDA's limit, on every architecture.
constexpr int64_t mostThreadsPerBlock = 1024;

Expr combined(const Expr &left, char operation, const Expr &right) {
  constexpr std::string_view signs = "+-*/%";
  constexpr std::array operations{Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Mod};
  if (!signs.contains(operation))
    throw modelError("combine takes one of {}, not '{}'", signs, printable({&operation, 1}));
  const Op op = operations[signs.find(operation)];
  if (op >= Op::Div && (right.bounds().min < 0 || right.is(0)))
    throw modelError("a size cannot be divided by {}", right);
  return binary(op, left, right);
}

Tensor copyOf(const ModelcTensor &given) {
  const int64_t *shape = given.rank > 0 ? &required(given.shape, "a constant's shape") : nullptr;
  Tensor tensor(toDType(given.type), {shape, shape + given.rank});
  if (tensor.size() > 0)
    std::copy_n(&required(static_cast<const std::byte *>(given.data), "a constant's data"),
                tensor.bytes().size(), tensor.mutableBytes().begin());
  return tensor;
}

std::string bytesAt(const void *data, size_t count, std::string_view what) {
  return count == 0 ? "" : std::string(&required(static_cast<const char *>(data), what), count);
}

Error misplaced(std::string_view function, std::string_view place) {
  return modelError("{} may only be called {}", function, place);
}

} // namespace

/// No exception may pass through the plug-in's code.
template <class Action> auto PluginBuilder::attempt(ModelcBuilder *builder, const Action &action) {
  auto &self = static_cast<PluginBuilder &>(*builder);
  try {
    if (!self.mistake)
      return action(self);
  } catch (...) {
    self.mistake = std::current_exception();
  }
  return decltype(action(self))();
}

PluginBuilder::PluginBuilder(const Plugin &plugin) : ModelcBuilder{}, plugin(plugin) {
  number = [](ModelcBuilder *b, int64_t value) {
    return attempt(b, [&](PluginBuilder &self) { return self.marshaller.show(Expr(value)); });
  };
  combine = [](ModelcBuilder *b, const ModelcSize *left, char operation, const ModelcSize *right) {
    return attempt(b, [&](PluginBuilder &self) {
      return self.marshaller.show(
          combined(self.marshaller.find(left), operation, self.marshaller.find(right)));
    });
  };
  constant = [](ModelcBuilder *b, const ModelcTensor *contents) {
    return attempt(b, [&](PluginBuilder &self) {
      const std::string name = fmt::format("{}.constant", self.plugin.name());
      return self.marshaller.show(Value(name, copyOf(required(contents, "a constant"))));
    });
  };
  tensor = [](ModelcBuilder *b, ModelcType type, const ModelcSize *const *extents, size_t rank) {
    return attempt(b, [&](PluginBuilder &self) {
      return self.marshaller.show(self.makeTensor(type, self.marshaller.findAll(extents, rank)));
    });
  };
  add_output = [](ModelcBuilder *b, const ModelcValue *output) {
    attempt(b, [&](PluginBuilder &self) { self.addOutput(self.marshaller.find(output)); });
  };
  ModelcBuilder::implement = [](ModelcBuilder *b, ModelcDevice device, const ModelcCode *code) {
    attempt(b, [&](PluginBuilder &self) { self.implement(device, required(code, "the code")); });
  };
  add_step = [](ModelcBuilder *b, const ModelcStep *step) {
    attempt(b, [&](PluginBuilder &self) { self.addStep(required(step, "a step")); });
  };
  add_node = [](ModelcBuilder *b, const ModelcNode *node, const ModelcValue **results) {
    return attempt(b, [&](PluginBuilder &self) -> int32_t {
      required(results, "the array for a node's results");
      for (const Value &output : self.addNode(required(node, "a node")))
        *results++ = self.marshaller.show(output);
      return 1;
    });
  };
  ModelcBuilder::replace = [](ModelcBuilder *b, const ModelcValue *value, const ModelcValue *by) {
    attempt(b, [&](PluginBuilder &self) {
      self.replace(self.marshaller.find(value), self.marshaller.find(by));
    });
  };
}

void PluginBuilder::call(const std::function<const char *(ModelcBuilder *)> &function) try {
  const char *problem = function(this);
  if (mistake)
    std::rethrow_exception(mistake);
  if (problem)
    throw modelError("{}", printable(problem));
  finish();
} catch (const Error &error) {
  throw error.within(fmt::format("plug-in '{}'", plugin.name()));
}

Value PluginBuilder::makeTensor(ModelcType type, const Shape &shape) {
  for (const Expr &extent : shape)
    if (extent.bounds().max < 0)
      throw modelError("a tensor cannot have the extent {}", extent);
  Shape clamped = shape; // A dynamic extent that comes out negative makes the tensor empty.
  std::ranges::transform(shape, clamped.begin(), [](const Expr &extent) { return max(extent, 0); });
  return *newTensors.emplace(fmt::format("{}.tensor", plugin.name()), toDType(type), clamped).first;
}

ExternCode PluginBuilder::readCode(const ModelcCode &code, ModelcDevice device) const {
  const std::string name = &required(code.name, "the name of the code");
  if (name != toIdentifier(name))
    throw modelError("the name '{}' is not a C identifier", printable(name));
  if (code.cuda_body) {
    if (device != MODELC_CUDA)
      throw modelError("{} is a CUDA kernel, but its tensors are on the host", name);
    if (code.threads < 1 || code.threads > mostThreadsPerBlock)
      throw modelError("{} must have 1 to {} threads in a block", name, mostThreadsPerBlock);
    return KernelSource{name, code.cuda_body, marshaller.findAll(code.sizes, code.size_count),
                        marshaller.find(code.blocks), code.threads};
  }
  Routine routine{.symbol = name,
                  .data = bytesAt(code.data, code.data_bytes, "a routine's data"),
                  .object = bytesAt(code.object, code.object_bytes, "an object")};
  for (size_t i = 0; i < code.file_count; ++i) {
    const Path file = plugin.folder() / &required(code.files ? code.files[i] : nullptr, "a file");
    if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored))
      throw environmentError("{} needs '{}', which is missing", name, file.string());
    routine.files.push_back(file);
  }
  return routine;
}

void PluginBuilder::addOutput(const Value &) {
  throw misplaced("add_output", "to define an operator");
}
void PluginBuilder::implement(ModelcDevice, const ModelcCode &) {
  throw misplaced("implement", "to define an operator");
}
void PluginBuilder::addStep(const ModelcStep &) {
  throw misplaced("add_step", "to compile a region");
}
Values PluginBuilder::addNode(const ModelcNode &) { throw misplaced("add_node", "in a pass"); }
void PluginBuilder::replace(const Value &, const Value &) {
  throw misplaced("replace", "in a pass");
}

} // namespace modelc
