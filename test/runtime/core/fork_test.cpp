#include "runtime/child.h"
#include "runtime/lookup.h"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <filesystem>
#include <latch>
#include <thread>

using namespace modelc::test;

namespace {

bool runsRight(Instance &instance, int64_t rows = 300) {
  const Lookup tensors(rows, {2, 0, 1});
  return instance.run(tensors) == MODELC_OK && tensors.isRight();
}

bool drop(Instance &instance) {
  instance.api->release_context(instance.context);
  instance.api->release_model(instance.model);
  return true;
}

bool reload(Instance &instance) {
  Instance fresh("lookup", 4);
  return runsRight(fresh) && drop(instance) && runsRight(fresh);
}

int64_t threadsInProcess() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
}

void checkChildren(Instance &instance) {
  CHECK(holdsInChild([&] { return runsRight(instance) && runsRight(instance) && drop(instance); }));
  CHECK(holdsInChild([&] { return drop(instance); }));
  CHECK(holdsInChild([&] { return reload(instance); }));
}

} // namespace

TEST_CASE("a child may run, drop or reload an idle context") {
  const int64_t threads = GENERATE(1, 8);
  Instance instance("lookup", threads);
  REQUIRE(runsRight(instance));
  checkChildren(instance);
  CHECK(holdsInChild([&] { return runsRight(instance) && threadsInProcess() == threads; }));
  CHECK(holdsInChild([&] {
    return runsRight(instance) &&
           holdsInChild([&] { return runsRight(instance) && drop(instance); });
  }));
  CHECK(runsRight(instance));
}

TEST_CASE("a child may run, drop or reload a context that is in the middle of a run") {
  Instance instance("lookup", GENERATE(1, 8));
  struct Pause {
    std::latch reached{1}, over{1};
  } pause;
  const ModelcObserver wait = [](void *data, const ModelcCall *call) {
    if (call->index == 0) {
      static_cast<Pause *>(data)->reached.count_down();
      static_cast<Pause *>(data)->over.wait();
    }
    return 0;
  };
  const Lookup tensors(100, {7});
  std::jthread runner([&] { instance.run(tensors, {.observer = wait, .observer_data = &pause}); });
  pause.reached.wait();
  checkChildren(instance);
  pause.over.count_down();
  runner.join();
  CHECK(tensors.isRight());
}

TEST_CASE("a fork may come at any moment of another thread's runs") {
  Instance instance("lookup", 4);
  const std::jthread runner([&](const std::stop_token &stop) {
    const Lookup small(50, {1}), large(20'000, {1});
    while (!stop.stop_requested()) {
      instance.run(small);
      instance.run(large);
    }
  });
  for (int round = 0; round < 30; ++round)
    REQUIRE(holdsInChild([&] { return runsRight(instance, 20'000) && drop(instance); }));
}
