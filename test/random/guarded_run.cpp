#include "random/guarded_run.h"

#include "ir/tensor/dlpack_types.h"
#include "plan/report/formula_value.h"
#include "runtime/core/program.h"
#include "support/error.h"

#include <nlohmann/json.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

namespace modelc::test {
namespace {

using Json = nlohmann::json;
using Bytes = std::span<std::byte>;

class GuardedBuffer {
public:
  GuardedBuffer(size_t size, Flush flush) {
    const size_t page = sysconf(_SC_PAGESIZE), inner = (size + page - 1) / page * page;
    void *start = mmap(nullptr, inner + (2 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
      throw environmentError("cannot map a buffer of {} bytes", size);
    mapping = {static_cast<std::byte *>(start), inner + (2 * page)};
    pages = mapping.subspan(page, inner);
    used = flush == Flush::WithStart ? pages.first(size) : pages.last(size);
    allow(PROT_READ | PROT_WRITE);
    // The first pattern reads as NaN or -1, the second as a large number in most types.
    std::ranges::fill(pages, flush == Flush::WithStart ? std::byte{0xff} : std::byte{0x7b});
  }
  GuardedBuffer(const GuardedBuffer &) = delete;
  GuardedBuffer &operator=(const GuardedBuffer &) = delete;
  ~GuardedBuffer() { munmap(mapping.data(), mapping.size()); }

  Bytes bytes() const { return used; }
  void allow(int access) const {
    invariant(mprotect(pages.data(), pages.size(), access) == 0, "cannot protect a buffer");
  }

private:
  Bytes mapping, pages, used;
};

/// Where the intermediate tensors lie in the workspace.
struct ArenaMap {
  struct Place {
    size_t offset, size;
  };
  size_t size = 0;
  std::map<std::string, Place> tensors;
};

/// Nothing if evaluateFormula() cannot work out one of the sizes.
std::optional<ArenaMap> mapArena(const Json &graph, const DimensionValues &dimensions) {
  bool isKnown = true;
  const auto valueOf = [&](const Json &size) {
    const std::optional<double> value = size.is_string()
                                            ? evaluateFormula(size.get<std::string>(), dimensions)
                                            : size.get<double>();
    isKnown &= value.has_value();
    return static_cast<size_t>(std::max(value.value_or(0), 0.0));
  };
  ArenaMap map{valueOf(graph["memory"]["workspace_bytes"])};
  for (const Json &tensor : graph["tensors"]) {
    if (tensor["storage"] != "workspace")
      continue;
    size_t size = byteSize(parseDType(tensor["dtype"].get<std::string>()).value());
    for (const Json &extent : tensor["shape"])
      size *= valueOf(extent);
    map.tensors[tensor["name"]] = {valueOf(tensor["offset"]), size};
  }
  return isKnown ? std::optional(map) : std::nullopt;
}

/// Compares the arena, after each kernel call, with what it was before.
class ArenaWatch {
public:
  ArenaWatch(const Json &kernels, const ArenaMap &map, Bytes workspace)
      : kernels(kernels), map(map), arena(workspace.first(map.size)),
        before(arena.begin(), arena.end()) {}

  static int32_t afterCall(void *self, const ModelcCall *call) {
    return static_cast<ArenaWatch *>(self)->findStrayWrite(*call);
  }

  /// Empty unless the run was stopped.
  std::string complaint;

private:
  /// Allows this tensor's bytes to differ in the next comparison.
  void excuse(const std::string &name) {
    if (const auto found = map.tensors.find(name); found != map.tensors.end()) {
      const auto [offset, size] = found->second;
      std::ranges::copy(arena.subspan(offset, size), before.begin() + offset);
    }
  }

  bool findStrayWrite(const ModelcCall &call) {
    const Json &kernel = kernels.at(call.index);
    // The plan may have copied into an operand since the last call.
    for (const char *side : {"inputs", "outputs"})
      for (const Json &name : kernel[side])
        excuse(name);
    const size_t offset = std::ranges::mismatch(arena, before).in1 - arena.begin();
    if (offset < arena.size())
      complaint = fmt::format("the kernel {} of {} wrote byte {} of the workspace, outside {}",
                              kernel["name"].dump(), kernel["nodes"].dump(), offset,
                              kernel["outputs"].dump());
    return !complaint.empty();
  }

  const Json &kernels;
  const ArenaMap &map;
  Bytes arena;
  std::vector<std::byte> before;
};

class GuardedRun {
public:
  GuardedRun(const CompiledLibrary &library, Flush flush, int64_t threads, const char *cpuLevel)
      : library(library), api(library.api()), flush(flush), context(nullptr, api.release_context) {
    ModelcModel *model = nullptr;
    const ModelcModelOptions modelOptions{.size = sizeof modelOptions, .cpu_level = cpuLevel};
    check(api.create_model(&modelOptions, &model, &error));
    const ModelcContextOptions options{.size = sizeof options, .threads = threads};
    const ModelcStatus status = api.create_context(model, &options, std::out_ptr(context), &error);
    api.release_model(model);
    check(status);
  }

  Tensors run(const Tensors &inputs) {
    for (const Tensor &input : inputs) {
      inputViews.push_back(guardedLike(input));
      std::ranges::copy(input.bytes(), buffers.back().bytes().begin());
      buffers.back().allow(PROT_READ);
    }
    Tensors outputs;
    outputs.reserve(library.outputs().size());
    std::vector<DLTensor> outputViews;
    for (const PortInfo &port : library.outputs()) {
      Extents extents(port.axes.size());
      check(api.output_shape(context.get(), inputViews.data(), inputViews.size(), outputs.size(),
                             extents.data(), &error));
      outputs.emplace_back(port.dtype, port.isOwned ? Extents{0} : extents);
      outputViews.push_back(guardedLike(outputs.back()));
    }

    runInGuardedWorkspace(inputs, outputViews);

    for (size_t i = 0; i < outputs.size(); ++i) {
      DLTensor &view = outputViews[i];
      if (library.outputs()[i].isOwned) {
        check(api.owned_output(context.get(), i, &view, &error));
        outputs[i] = Tensor(outputs[i].dtype(), {view.shape, view.shape + view.ndim});
      }
      std::copy_n(static_cast<const std::byte *>(view.data), outputs[i].bytes().size(),
                  outputs[i].mutableBytes().begin());
    }
    return outputs;
  }

private:
  DLTensor guardedLike(const Tensor &tensor) {
    DLTensor view = dlpackView(tensor);
    view.data = buffers.emplace_back(tensor.bytes().size(), flush).bytes().data();
    return view;
  }

  void runInGuardedWorkspace(const Tensors &inputs, const std::vector<DLTensor> &outputViews) {
    size_t asked = 0;
    check(api.workspace_size(context.get(), inputViews.data(), inputViews.size(), kDLCPU, &asked,
                             &error));
    // The runtime asks for room to align the workspace. This one is aligned already, so that room
    // may lie in the guard page.
    const Bytes workspace =
        buffers.emplace_back(asked - (asked % runtime::bufferAlignment), flush).bytes();
    ModelcRunOptions options{.size = sizeof options, .host_workspace = {workspace.data(), asked}};
    const Json graph = Json::parse(library.graphJson());
    const std::optional<ArenaMap> map =
        mapArena(graph, withFormulas(dimensionsOf(library.inputs(), inputs), graph));
    std::optional<ArenaWatch> watch;
    // For GPU kernels, the simulator already checks each access against its tensor's bounds.
    if (map && !library.usesGpu()) {
      options.observer = ArenaWatch::afterCall;
      options.observer_data = &watch.emplace(graph["kernels"], *map, workspace);
    }
    const ModelcStatus status = api.run(context.get(), inputViews.data(), inputViews.size(),
                                        outputViews.data(), outputViews.size(), &options, &error);
    if (status == MODELC_STOPPED)
      throw internalError(watch->complaint);
    check(status);
  }

  void check(ModelcStatus status) const { invariant(status == MODELC_OK, error.message); }

  const CompiledLibrary &library;
  const ModelcApi &api;
  Flush flush;
  ModelcError error{};
  std::deque<GuardedBuffer> buffers;
  std::vector<DLTensor> inputViews;
  std::unique_ptr<ModelcContext, void (*)(ModelcContext *)> context;
};

} // namespace

Tensors runGuarded(const CompiledLibrary &library, const Tensors &inputs, Flush flush,
                   int64_t threads, const char *cpuLevel) {
  return GuardedRun(library, flush, threads, cpuLevel).run(inputs);
}

} // namespace modelc::test
