modelc_library(simulator
  SOURCES access_trace.cpp architecture.cpp driver.cpp driver_cublas.cpp driver_graphs.cpp grid.cpp
          kernel_library.cpp memory.cpp simulator.cpp stack_pool.cpp tensor_cores.cpp turns.cpp
          work_queue.cpp
  PUBLIC modelc_support
  PRIVATE Boost::context Threads::Threads ${CMAKE_DL_LIBS})
modelc_embed(modelc_simulator simulatorKernelAbi kernel_abi.h)
modelc_embed(modelc_simulator simulatorCheckedPrelude checked_prelude.h)
modelc_embed(modelc_simulator simulatorCheckedCooperation checked_cooperation.h)
modelc_embed(modelc_simulator simulatorDeviceMath device_math.h)

# Nothing links to a stand-in library: the simulator carries it, and loads it when asked.
function(embed_stand_in name source library version)
  add_library(modelc_stand_in_${library} SHARED ${source})
  target_link_libraries(modelc_stand_in_${library} PRIVATE modelc_options)
  set_target_properties(modelc_stand_in_${library} PROPERTIES
    OUTPUT_NAME ${library}
    SUFFIX .so.${version}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(modelc_stand_in_${library} PRIVATE -fno-sanitize=all)
  target_link_options(modelc_stand_in_${library} PRIVATE -fno-sanitize=all LINKER:-Bsymbolic)
  add_dependencies(modelc_simulator modelc_stand_in_${library})
  modelc_embed(modelc_simulator ${name} ${CMAKE_CURRENT_BINARY_DIR}/lib${library}.so.${version})
endfunction()
embed_stand_in(simulatorStandIn stand_in.cpp cuda 1)
embed_stand_in(simulatorCublasStandIn cublas_stand_in.cpp cublas 13)

set_target_properties(modelc_support modelc_simulator PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(modelc_loadable_simulator MODULE loadable.cpp)
target_link_libraries(modelc_loadable_simulator PRIVATE modelc_simulator)
target_link_options(modelc_loadable_simulator PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(modelc_loadable_simulator PROPERTIES
  OUTPUT_NAME modelc_simulator LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
