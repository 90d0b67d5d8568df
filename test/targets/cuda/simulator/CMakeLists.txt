modelc_tests(simulator
  SOURCES driver_test.cpp faults_test.cpp gpu.cpp kernels_test.cpp launch_options_test.cpp
          tensor_cores_test.cpp
  LIBRARIES modelc_simulator Threads::Threads ${CMAKE_DL_LIBS})
modelc_embed(test_simulator testedPrelude ${PROJECT_SOURCE_DIR}/targets/cuda/codegen/prelude.cuh)
modelc_embed(test_simulator testedKernels kernels.cu)

# The search warns if it finds no librt, which only the CUDA runtime would need.
set(CUDAToolkit_rt_LIBRARY rt)
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_sources(test_simulator PRIVATE toolkit_test.cpp)
  target_include_directories(test_simulator SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_property(SOURCE toolkit_test.cpp PROPERTY COMPILE_DEFINITIONS
    MODELC_NVCC="${CUDAToolkit_NVCC_EXECUTABLE}" MODELC_CUDA_DRIVER="${CUDA_cuda_driver_LIBRARY}")
endif()
