#include "cuda/estimate.h"

#include "cuda/schedules/access.h"
#include "ir/expr/typical.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace modelc::cuda {
namespace {

/// A trip of a loop that loads from memory, with a few trips in flight.
constexpr double microsecondsPerTrip = 0.1;
/// Tens of launches would have taken as long.
constexpr double longMicroseconds = 50;
constexpr int mostIdleDivisor = 4;

/// What the first thread of a kernel does, going by the extents of its loops.
class ThreadWork {
public:
  explicit ThreadWork(const Kernel &kernel)
      : kernel(kernel), known{{kernel.task, 0}, {kernel.thread, 0}} {
    walk(kernel.body, 1, 1);
  }

  /// By parameter: the bytes that it loads or stores.
  std::unordered_map<Value, double> bytes;
  /// The most trips of loops that are not unrolled around one access to a parameter.
  double serialTrips = 0;

private:
  /// Where the data decides, 1.
  double valueOf(const Expr &extent) const {
    const Expr value = substitute(extent, known);
    return value.readsMemory() || !collect({value}, Op::Variable).empty()
               ? 1
               : static_cast<double>(std::max<int64_t>(typicalValue(value), 0));
  }

  void note(const Value &buffer, double count, double serial) {
    if (std::ranges::contains(kernel.locals, buffer, &LocalBuffer::value))
      return;
    bytes[buffer] += count;
    serialTrips = std::max(serialTrips, serial);
  }

  void walk(const Block &block, double trips, double serial) {
    for (const auto &[kind] : block) {
      Exprs evaluated;
      if (const auto *loop = std::get_if<For>(&kind)) {
        const double extent = valueOf(loop->axis.extent());
        known[loop->axis] = 0;
        walk(loop->body, trips * extent, loop->kind == LoopKind::Serial ? serial * extent : serial);
      } else if (const auto *branch = std::get_if<If>(&kind)) {
        walk(branch->then, trips, serial);
        walk(branch->otherwise, trips, serial);
      } else if (const auto *declared = std::get_if<Declare>(&kind)) {
        evaluated = {declared->value};
        if (declared->variable.dtype() == DType::Index)
          known[declared->variable] = substitute(declared->value, known);
      } else if (const auto *assigned = std::get_if<Assign>(&kind)) {
        evaluated = assigned->values;
      } else if (const auto *write = std::get_if<Write>(&kind)) {
        evaluated = expressionsOf(write->stores);
        for (const Store &store : write->stores)
          note(store.buffer, trips * store.value.lanes() * byteSize(store.buffer.dtype()), serial);
      } else if (const auto *call = std::get_if<Intrinsic>(&kind)) {
        for (const Address &address : call->addresses)
          note(address.buffer, trips * wideAccessBytes, serial);
      }
      for (const Expr &load : collect(evaluated, Op::Load))
        note(load.source(), trips * load.lanes() * byteSize(load.dtype()), serial);
    }
  }

  const Kernel &kernel;
  Substitution known;
};

double teraflopsFor(const Launch &launch, const GpuModel &gpu) {
  const auto found = std::ranges::find(launch.details, "tensor_cores", &Details::value_type::first);
  const auto *type =
      found == launch.details.end() ? nullptr : std::get_if<std::string>(&found->second);
  return !type ? gpu.float32Teraflops
               : gpu.float16Teraflops * (*type == "int8"   ? 2
                                         : *type == "tf32" ? 0.5
                                                           : 1);
}

/// How long it takes with the blocks that it has, if they are few.
std::optional<double> estimate(Launch &launch, const GpuModel &gpu) {
  const Kernel &kernel = *launch.kernel;
  const std::optional<int64_t> blocks = statedValue(kernel.task.extent());
  const std::optional<int64_t> flops = statedValue(launch.flops);
  if (launch.routine || blocks.value_or(0) == 0 || !flops)
    return std::nullopt;
  const ThreadWork work(kernel);
  const double threads = static_cast<double>(*blocks) * *kernel.thread.extent().asInteger();
  // A kernel may read only some of a tensor, as of an embedding table.
  double traffic = 0;
  for (const Value &tensor : concat(kernel.inputs, kernel.outputs))
    if (const auto own = work.bytes.find(tensor); own != work.bytes.end())
      traffic += std::min<double>(own->second * threads, typicalValue(tensor.bytes()));
  const double roofline = std::max(traffic / gpu.gigabytesPerSecond / 1e3,
                                   static_cast<double>(*flops) / teraflopsFor(launch, gpu) / 1e6);
  launch.details.emplace_back("roofline_gpu", std::string(gpu.name));
  launch.details.emplace_back("roofline_microseconds", std::ceil(roofline * 100) / 100);
  if (*blocks > gpu.multiprocessors / mostIdleDivisor)
    return std::nullopt;
  return std::max(roofline * gpu.multiprocessors / *blocks, work.serialTrips * microsecondsPerTrip);
}

} // namespace

std::vector<Remark> estimateLaunches(Call &call, const GpuModel &gpu) {
  std::vector<Remark> remarks;
  const auto valueOf = [](const Expr &condition) { return statedValue(select(condition, 1, 0)); };
  const auto taken = std::ranges::find_if(
      call.variants, [&](const Variant &variant) { return valueOf(variant.guard) != 0; });
  if (valueOf(call.condition & taken->guard) != 1)
    return remarks;
  for (Launch &launch : taken->launches) {
    const std::optional<double> time = estimate(launch, gpu);
    if (time >= longMicroseconds)
      remarks.push_back(
          {call.origins.back(),
           fmt::format(
               "leaves most of the GPU idle for an estimated {:.0f} µs: a launch has blocks "
               "for only {} of the {} multiprocessors of the {}",
               *time, *statedValue(launch.kernel->task.extent()), gpu.multiprocessors, gpu.name)});
  }
  return remarks;
}

} // namespace modelc::cuda
