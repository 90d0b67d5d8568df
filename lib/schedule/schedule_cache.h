// Spares scheduling a kernel again when one of the same structure has been scheduled.
#pragma once

#include "fusion/fused_kernel.h"
#include "schedule/call.h"

namespace modelc {

class ScheduleCache {
public:
  /// The calls that were kept for a like kernel, on this one's tensors. If there are none, those of
  /// `schedule`. `builder` has seen the kernel, and whatever else its calls depend on.
  Calls fetch(const FusedKernel &kernel, const StructureBuilder &builder,
              const std::function<Calls()> &schedule);

private:
  struct Key {
    Structure structure;
    /// The tensors whose elements are known when compiling, since code may have those built in.
    Values known;

    bool operator==(const Key &) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key &key) const;
  };
  struct Entry {
    Calls calls;
    Values tensors;
    std::vector<std::string> messages;
    /// What the names of its temporaries start with.
    std::string name;
  };

  static Calls instantiate(const Entry &entry, const FusedKernel &kernel,
                           const StructureBuilder &builder);

  std::unordered_map<Key, Entry, KeyHash> entries;
};

} // namespace modelc
