#include "runtime/cpu/thread_pool.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <filesystem>
#include <latch>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

using modelc::runtime::ThreadPool;
using namespace std::chrono_literals;

namespace {

/// Calls claim(begin, end, thread) for each range of tasks that a thread takes. A thread is known
/// by its byte of scratch.
template <class Claim> void runClaims(ThreadPool &pool, int64_t tasks, Claim claim) {
  std::vector<char> scratch(pool.size());
  const int64_t arguments[] = {std::bit_cast<int64_t>(&claim),
                               std::bit_cast<int64_t>(scratch.data())};
  const auto kernel = [](const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    const int64_t thread = std::bit_cast<int64_t>(scratch) - arguments[1];
    (*std::bit_cast<Claim *>(arguments[0]))(begin, end, thread);
  };
  pool.run({kernel, arguments, scratch.data(), 1}, tasks);
}

/// Calls task(index, thread) for each index.
template <class Task> void runTasks(ThreadPool &pool, int64_t tasks, Task task) {
  runClaims(pool, tasks, [&](int64_t begin, int64_t end, int64_t thread) {
    for (int64_t i = begin; i < end; ++i)
      task(i, thread);
  });
}

/// How long a job takes on simulated cores of these speeds, over the time of a perfect split. Each
/// thread has a clock, and only the one that is furthest behind may claim more.
double slowdownOn(const std::vector<double> &speeds, int64_t tasks) {
  ThreadPool pool;
  REQUIRE(pool.initialize(std::ssize(speeds), nullptr) == MODELC_OK);
  std::mutex mutex;
  std::condition_variable advanced;
  std::vector<double> clocks(speeds.size());
  int64_t claimed = 0;
  runClaims(pool, tasks, [&](int64_t begin, int64_t end, int64_t thread) {
    std::unique_lock lock(mutex);
    clocks[thread] += static_cast<double>(end - begin) / speeds[thread];
    claimed += end - begin;
    advanced.notify_all();
    advanced.wait(lock, [&] {
      return claimed == tasks || std::ranges::min_element(clocks) == clocks.begin() + thread;
    });
  });
  return std::ranges::max(clocks) * std::ranges::fold_left(speeds, 0.0, std::plus()) /
         static_cast<double>(tasks);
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
  REQUIRE(pool.initialize(GENERATE(1, 2, 3, 9, 64), nullptr) == MODELC_OK);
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
  REQUIRE(pool.initialize(GENERATE(2, 5, 24), nullptr) == MODELC_OK);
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

TEST_CASE("uneven cores end a job at nearly the same time") {
  const auto cores = [](size_t fast, size_t slow, double speed) {
    std::vector<double> speeds(fast, 1);
    speeds.resize(fast + slow, speed);
    return speeds;
  };
  CHECK(slowdownOn(cores(16, 0, 1), 1600) == 1);
  CHECK(slowdownOn(cores(8, 16, 0.5), 2400) < 1.05);
  for (const double speed : {0.5, 0.4, 0.33})
    CHECK(slowdownOn(cores(15, 1, speed), 1600) < 1.125);
  // One that gets a tenth of its CPU.
  CHECK(slowdownOn(cores(15, 1, 0.1), 1600) < 1.2);
}

TEST_CASE("a narrow job involves only as many threads as it has tasks") {
  ThreadPool pool;
  REQUIRE(pool.initialize(64, nullptr) == MODELC_OK);
  std::atomic<int> strays = 0;
  for (int job = 0; job < 1000; ++job)
    runTasks(pool, 6, [&](int64_t, int64_t thread) { strays += thread >= 6; });
  CHECK(strays == 0);
  std::atomic<int> joined = 0;
  runOnEveryThread(pool, [&](int64_t) { ++joined; });
  CHECK(joined == 64);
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
