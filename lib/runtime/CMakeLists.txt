# The code that is linked into every compiled model. It uses no C++ library and no system header.
file(GLOB freestanding_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
set(freestanding_flags -ffreestanding -fno-exceptions -fno-rtti)

# The same sources as an ordinary library, for clang-tidy and for tests of single parts.
modelc_library(runtime_parts SOURCES ${freestanding_sources} PUBLIC dlpack::dlpack)
target_compile_options(modelc_runtime_parts PRIVATE ${freestanding_flags})
set_target_properties(modelc_runtime_parts PROPERTIES EXCLUDE_FROM_ALL ON)

modelc_library(runtime SOURCES objects.cpp PUBLIC dlpack::dlpack)

get_target_property(dlpack_folders dlpack::dlpack INTERFACE_INCLUDE_DIRECTORIES)
find_path(MODELC_DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${dlpack_folders} REQUIRED)
modelc_embed(modelc_runtime dlpackHeader ${MODELC_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h)
modelc_embed(modelc_runtime runtimeHeader ${PROJECT_SOURCE_DIR}/include/modelc/runtime.h)

# One translation unit makes one object, and lets the checks on a run's path be inlined.
list(TRANSFORM freestanding_sources REPLACE ".+" "#include \"runtime/\\0\"\n" OUTPUT_VARIABLE lines)
string(JOIN "" whole_runtime ${lines})
file(CONFIGURE OUTPUT whole_runtime.cpp CONTENT "${whole_runtime}")

# Compiles the runtime to ARCHITECTURE.o and embeds it as NAME. Further arguments are flags.
function(embed_runtime name architecture)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${architecture}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${MODELC_CLANG} --no-default-config --target=${architecture}-linux-gnu ${ARGN}
            -std=c++23 -O2 -fPIC ${freestanding_flags} -fvisibility=hidden -fno-stack-protector
            -fasynchronous-unwind-tables -ffunction-sections -fdata-sections -fno-ident
            -nostdlibinc -idirafter ${MODELC_DLPACK_INCLUDE_DIR}
            -I ${PROJECT_SOURCE_DIR}/include -I ${PROJECT_SOURCE_DIR}/lib
            "$<TARGET_PROPERTY:modelc_options,INTERFACE_COMPILE_OPTIONS>"
            -MD -MF ${object}.d -c whole_runtime.cpp -o ${object}
    DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/whole_runtime.cpp
    DEPFILE ${object}.d
    COMMENT "Building the runtime for ${architecture}"
    COMMAND_EXPAND_LISTS VERBATIM)
  modelc_embed(modelc_runtime ${name} ${object})
endfunction()

embed_runtime(runtimeForX86 x86_64 -march=x86-64)
embed_runtime(runtimeForArm aarch64 -march=armv8-a -mno-outline-atomics)
