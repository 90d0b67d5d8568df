# Most of a source's compile time would go into parsing the same headers, and instantiating the same
# templates. Every source must still include what it uses: the linter reads it without these.
set(MODELC_COMMON_HEADERS
  <algorithm> <array> <bit> <chrono> <cmath> <filesystem> <functional> <map> <memory> <numeric>
  <optional> <ranges> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector>
  <fmt/format.h> <fmt/ranges.h> <ir/expr/index.h> <ir/expr/rewrite.h> <ir/expr/shape.h>
  <ir/graph/builder.h> <support/error.h> <support/text.h>)

# modelc_precompile(TARGET [HEADER...]) gives TARGET the common headers and these, precompiled.
function(modelc_precompile target)
  target_precompile_headers(${target} PRIVATE ${MODELC_COMMON_HEADERS} ${ARGN})
  # Or ccache would find no object that was made with an earlier copy of the same headers.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

# modelc_shared_headers(NAME [HEADERS ...] [LIBRARIES ...]) defines headers for targets to reuse.
function(modelc_shared_headers name)
  cmake_parse_arguments(ARG "" "" "HEADERS;LIBRARIES" ${ARGN})
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE modelc_options fmt::fmt ${ARG_LIBRARIES})
  modelc_precompile(${name} ${ARG_HEADERS})
endfunction()

modelc_shared_headers(modelc_ir_headers)
# For the libraries from fusion on.
modelc_shared_headers(modelc_plan_headers
  HEADERS <fusion/gemm.h> <kernel/kernel_builder.h> <kernel/vectorize.h> <partition/backend.h>
          <nlohmann/json.hpp>
  LIBRARIES nlohmann_json::nlohmann_json)
