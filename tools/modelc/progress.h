// Shows the current stage of a long compilation, and the time so far, on one line of the terminal.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace modelc {

/// Appears only once the work has turned out to be long, and wipes its line when destroyed. With -v
/// it logs each stage instead.
class Progress {
public:
  Progress();
  void enter(std::string_view stage);

private:
  using Clock = std::chrono::steady_clock;

  double seconds() const;
  void draw(const std::stop_token &stop);

  Clock::time_point start = Clock::now();
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::string currentStage;
  std::jthread painter;
};

} // namespace modelc
