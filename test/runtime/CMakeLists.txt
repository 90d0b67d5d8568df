set(programs_folder ${PROJECT_BINARY_DIR}/test/programs)

# Tests that link this can load the libraries in PROGRAMS_FOLDER.
add_library(runtime_test_programs INTERFACE)
target_compile_definitions(runtime_test_programs INTERFACE PROGRAMS_FOLDER="${programs_folder}")
target_link_libraries(runtime_test_programs INTERFACE dlpack::dlpack ${CMAKE_DL_LIBS})

# Links a program with the very object that modelc embeds. Further arguments are definitions.
function(add_program name source)
  set(runtime ${PROJECT_BINARY_DIR}/lib/runtime/${CMAKE_SYSTEM_PROCESSOR}.o)
  set_source_files_properties(${runtime} PROPERTIES EXTERNAL_OBJECT ON GENERATED ON)
  add_library(program_${name} MODULE programs/${source} ${runtime})
  target_compile_definitions(program_${name} PRIVATE ${ARGN})
  target_link_libraries(program_${name} PRIVATE modelc_options)
  set_target_properties(program_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${programs_folder}
    CXX_VISIBILITY_PRESET hidden)
  add_dependencies(program_${name} modelc_runtime)
  add_dependencies(runtime_test_programs program_${name})
endfunction()

add_program(lookup lookup.cpp)
add_program(lookup_for_no_cpu lookup.cpp "CPU_FEATURES=\"fma,avx2,xop,avx512f\"")
add_program(shuffle shuffle.cpp)
add_program(shuffle_mixed shuffle.cpp PICKS_ON_HOST)
file(CONFIGURE OUTPUT ${programs_folder}/shuffle.cu CONTENT [[
#include "@PROJECT_SOURCE_DIR@/targets/cuda/codegen/prelude.cuh"
#include "@CMAKE_CURRENT_SOURCE_DIR@/programs/shuffle.cu"
]])

modelc_tests(runtime
  SOURCES core/api_test.cpp core/fork_test.cpp core/text_test.cpp
          linux/half_floats_test.cpp cpu/cpu_count_test.cpp
          cpu/thread_pool_test.cpp cuda/cuda_test.cpp objects_test.cpp
  LIBRARIES modelc_runtime modelc_runtime_parts modelc_simulator runtime_test_programs)
target_compile_definitions(test_runtime PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")

# The search warns if it finds no librt, which only the CUDA runtime would need.
set(CUDAToolkit_rt_LIBRARY rt)
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND AND CUDA_cuda_driver_LIBRARY)
  # A program of its own: the stub calls itself libcuda.so.1, and would hide the simulator.
  modelc_tests(cuda_driver SOURCES cuda/cuda_driver_test.cpp
    LIBRARIES dlpack::dlpack ${CMAKE_DL_LIBS})
  target_include_directories(test_cuda_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(test_cuda_driver PRIVATE
    CUDA_DRIVER_LIBRARY="${CUDA_cuda_driver_LIBRARY}")
endif()
