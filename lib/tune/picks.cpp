#include "tune/picks.h"

namespace modelc {

Picks picksOf(const TunedCpu &tuned) {
  Picks picks;
  for (const auto &[key, kernel] : tuned.kernels)
    picks[key] = kernel.schedule;
  return picks;
}

Tuning following(Picks picks, Decisions &decisions) {
  return [picks = std::move(picks),
          &decisions](const std::string &key,
                      const Candidates<std::string> &candidates) -> std::optional<size_t> {
    const auto differs = [&](const auto &other) { return other.config != candidates[0].config; };
    if (std::ranges::none_of(candidates, differs))
      return std::nullopt;
    Decision &decision = decisions[key] = {candidates, cheapest(candidates).config};
    if (!picks.contains(key))
      return std::nullopt;
    const auto found =
        std::ranges::find(candidates, picks.at(key), &Candidate<std::string>::config);
    if (found == candidates.end()) {
      decision.source = Decision::Source::Stale;
      return std::nullopt;
    }
    decision.schedule = found->config;
    decision.source = Decision::Source::Picked;
    return found - candidates.begin();
  };
}

} // namespace modelc
