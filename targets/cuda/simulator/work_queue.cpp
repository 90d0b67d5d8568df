#include "cuda/simulator/work_queue.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace modelc::cuda::simulation {
namespace {

bool areOrdered(Stream a, Stream b) {
  using enum Stream::Kind;
  return a == b || (a.kind == Default && b.kind == Blocking) ||
         (a.kind == Blocking && b.kind == Default);
}

} // namespace

void WorkQueue::enqueue(Stream stream, Work work) {
  pending.push_back({stream, nextNumber++, std::move(work)});
}

void WorkQueue::enqueueWait(Stream stream, Mark mark) {
  pending.push_back({stream, nextNumber++, [] {}, mark});
}

void WorkQueue::finish(Mark mark) {
  // Work depends only on earlier work, so one walk from the newest finds all that is due.
  std::vector<Mark> marks{mark};
  std::vector<Stream> waiting;
  std::vector<Entry> due;
  std::vector<Entry> postponed;
  for (Entry &entry : std::views::reverse(pending)) {
    const auto precedes = [&](Mark later) {
      return entry.stream == later.stream && entry.number < later.number;
    };
    const auto holdsUp = [&](Stream later) { return areOrdered(entry.stream, later); };
    const bool isDue =
        std::ranges::any_of(marks, precedes) || std::ranges::any_of(waiting, holdsUp);
    if (isDue && entry.awaited)
      marks.push_back(*entry.awaited);
    if (isDue && !std::ranges::contains(waiting, entry.stream))
      waiting.push_back(entry.stream);
    (isDue ? due : postponed).push_back(std::move(entry));
  }

  std::ranges::reverse(postponed);
  pending = std::move(postponed);
  for (const Entry &entry : std::views::reverse(due))
    entry.work();
}

void WorkQueue::finishAll() {
  for (const Entry &entry : std::exchange(pending, {}))
    entry.work();
}

} // namespace modelc::cuda::simulation
