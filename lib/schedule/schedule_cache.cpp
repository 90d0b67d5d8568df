#include "schedule/schedule_cache.h"

#include <algorithm>

namespace modelc {
namespace {

/// A larger constant is hardly ever read by a second kernel, and an entry would keep it in memory.
constexpr int64_t mostCachedElements = 1 << 14;

bool isLargeConstant(const Value &tensor) {
  return tensor.constant() && tensor.constant()->size() > mostCachedElements;
}

} // namespace

size_t ScheduleCache::KeyHash::operator()(const Key &key) const {
  size_t hash = key.structure.digest();
  for (const Value &tensor : key.known)
    hash = (hash * 31) + std::hash<Value>()(tensor);
  return hash;
}

Calls ScheduleCache::fetch(const FusedKernel &kernel, const StructureBuilder &builder,
                           const std::function<Calls()> &schedule) {
  if (std::ranges::any_of(builder.tensors(), isLargeConstant))
    return schedule();
  Key key{builder.structure(), builder.tensors()};
  std::erase_if(key.known, [](const Value &tensor) { return !tensor.knownElement(0); });
  if (const auto found = entries.find(key); found != entries.end())
    return instantiate(found->second, kernel, builder);
  Entry entry{schedule(), builder.tensors(), builder.messages(), kernel.writes().front().name()};
  return entries.emplace(std::move(key), std::move(entry)).first->second.calls;
}

Calls ScheduleCache::instantiate(const Entry &entry, const FusedKernel &kernel,
                                 const StructureBuilder &builder) {
  std::unordered_map<Value, Value> counterparts;
  for (size_t i = 0; i < entry.tensors.size(); ++i)
    counterparts.emplace(entry.tensors[i], builder.tensors()[i]);
  const auto replace = [&](Value &tensor) {
    // What the schedule made itself: packed weights are shared, and temporaries are not.
    if (!counterparts.contains(tensor) && !tensor.constant())
      counterparts.try_emplace(
          tensor, kernel.writes().front().name() + tensor.name().substr(entry.name.size()),
          tensor.dtype(), tensor.shape());
    if (counterparts.contains(tensor))
      tensor = counterparts.at(tensor);
  };

  Calls calls = entry.calls;
  for (Call &call : calls) {
    call.origins = kernel.origins;
    forEachLaunch(call, [&](Launch &launch) {
      std::ranges::for_each(launch.inputs, replace);
      std::ranges::for_each(launch.outputs, replace);
      for (std::string &message : launch.checks)
        message = builder.messages().at(std::ranges::find(entry.messages, message) -
                                        entry.messages.begin());
    });
  }
  return calls;
}

} // namespace modelc
