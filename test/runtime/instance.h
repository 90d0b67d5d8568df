// Loads and runs a library built from test/runtime/programs through the C API, as an application
// would.
#pragma once

#include "modelc/runtime.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <dlfcn.h>

#include <string>
#include <vector>

namespace modelc::test {

using Catch::Matchers::ContainsSubstring;

class Library {
public:
  explicit Library(const std::string &name)
      : handle(dlopen((PROGRAMS_FOLDER "/" + name + ".so").c_str(), RTLD_NOW)) {
    REQUIRE(handle);
    getApi = reinterpret_cast<decltype(getApi)>(dlsym(handle, "modelc_get_api"));
    api = getApi(MODELC_ABI_VERSION);
  }
  Library(const Library &) = delete;
  ~Library() { dlclose(handle); }

  void *handle;
  decltype(&modelc_get_api) getApi;
  const ModelcApi *api;
  ModelcError error = {};
};

/// A library, a model and a context.
class Instance : public Library {
public:
  explicit Instance(const std::string &name, int64_t threads = 1) : Library(name) {
    const ModelcContextOptions options = {.size = sizeof options, .threads = threads};
    REQUIRE(api->create_model(nullptr, &model, &error) == MODELC_OK);
    REQUIRE(api->create_context(model, &options, &context, &error) == MODELC_OK);
  }
  ~Instance() {
    api->release_model(model);
    api->release_context(context);
  }

  template <class Tensors> ModelcStatus run(const Tensors &tensors, ModelcRunOptions options = {}) {
    options.size = sizeof options;
    return api->run(context, tensors.inputs.data(), tensors.inputs.size(), tensors.outputs.data(),
                    tensors.outputs.size(), &options, &error);
  }

  std::string message() const { return error.message; }

  ModelcModel *model = nullptr;
  ModelcContext *context = nullptr;
};

template <class T> DLTensor view(std::vector<T> &values, int64_t *shape, int32_t rank) {
  return {.data = values.data(),
          .device = {kDLCPU, 0},
          .ndim = rank,
          .dtype = {std::is_integral_v<T> ? kDLInt : kDLFloat, sizeof(T) * 8, 1},
          .shape = shape};
}

} // namespace modelc::test
