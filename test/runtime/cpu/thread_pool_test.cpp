#include "runtime/cpu/thread_pool.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cfenv>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <latch>
#include <set>
#include <thread>
#include <vector>

using modelc::runtime::ThreadPool;
using namespace std::chrono_literals;

namespace {

/// Calls task(index, thread) for each index. A thread is known by its byte of scratch.
template <class Task> void runTasks(ThreadPool &pool, int64_t tasks, Task task) {
  std::vector<char> scratch(pool.size());
  const int64_t arguments[] = {std::bit_cast<int64_t>(&task),
                               std::bit_cast<int64_t>(scratch.data())};
  const auto kernel = [](const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    for (int64_t i = begin; i < end; ++i)
      (*std::bit_cast<Task *>(arguments[0]))(i, std::bit_cast<int64_t>(scratch) - arguments[1]);
  };
  pool.run({kernel, arguments, scratch.data(), 1}, tasks);
}

/// Makes every thread take one task, by letting none finish before all have started.
template <class Task> void runOnEveryThread(ThreadPool &pool, Task task) {
  std::latch everyone(pool.size());
  runTasks(pool, pool.size(), [&](int64_t, int64_t thread) {
    everyone.arrive_and_wait();
    task(thread);
  });
}

int64_t threadsInProcess() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
}

} // namespace

TEST_CASE("every task runs exactly once, job after job") {
  ThreadPool pool;
  REQUIRE(pool.initialize(GENERATE(1, 2, 3, 9), nullptr) == MODELC_OK);
  int64_t wrongJobs = 0;
  for (int64_t job = 0; job < 5000; ++job) {
    std::vector<std::atomic<int>> runs(job * 7 % 301);
    runTasks(pool, std::ssize(runs), [&](int64_t task, int64_t) { ++runs[task]; });
    wrongJobs += !std::ranges::all_of(runs, [](int count) { return count == 1; });
  }
  CHECK(wrongJobs == 0);
}

TEST_CASE("idle workers sleep, wake for the next job, and are waited for") {
  ThreadPool pool;
  REQUIRE(pool.initialize(GENERATE(2, 5), nullptr) == MODELC_OK);
  for (int round = 0; round < 2; ++round) {
    std::vector<int> finished(pool.size());
    runOnEveryThread(pool, [&](int64_t thread) {
      std::this_thread::sleep_for(thread * 3ms);
      finished[thread] = 1;
    });
    CHECK(finished == std::vector<int>(pool.size(), 1));
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(100ms);
    CHECK(std::clock() - before < CLOCKS_PER_SEC / 100);
  }
}

TEST_CASE("a stalled thread's share is taken over") {
  ThreadPool pool;
  REQUIRE(pool.initialize(2, nullptr) == MODELC_OK);
  // Task 0 starts the first share and cannot end before the last task of that share has run.
  std::latch lastOfShare(1);
  std::vector<int64_t> threads(100);
  runTasks(pool, 100, [&](int64_t task, int64_t thread) {
    threads[task] = thread;
    if (task == 0)
      lastOfShare.wait();
    if (task == 49)
      lastOfShare.count_down();
  });
  CHECK(threads[0] != threads[49]);
}

TEST_CASE("workers start with the first parallel job and end with the pool") {
  const int64_t before = threadsInProcess();
  {
    ThreadPool pool;
    REQUIRE(pool.initialize(4, nullptr) == MODELC_OK);
    runTasks(pool, 1, [](int64_t, int64_t) {});
    CHECK(threadsInProcess() == before);
    runTasks(pool, 2, [](int64_t, int64_t) {});
    CHECK(threadsInProcess() == before + 3);
  }
  // A joined thread stays listed for a moment.
  for (int i = 0; i < 1000 && threadsInProcess() > before; ++i)
    std::this_thread::sleep_for(1ms);
  CHECK(threadsInProcess() == before);
}

TEST_CASE("workers round as the caller does") {
  ThreadPool pool;
  REQUIRE(pool.initialize(2, nullptr) == MODELC_OK);
  std::set<float> thirds;
  for (const int mode : {FE_DOWNWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    float results[2] = {};
    const volatile float three = 3;
    runOnEveryThread(pool, [&](int64_t thread) { results[thread] = 1 / three; });
    CHECK(results[0] == results[1]);
    thirds.insert(results[1]);
  }
  CHECK(thirds.size() == 2);
}
