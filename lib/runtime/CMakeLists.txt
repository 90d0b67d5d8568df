# The code that is linked into every compiled model. It uses no C++ library and no system header.
set(freestanding_flags -ffreestanding -fno-exceptions -fno-rtti)

function(sources_in variable)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()
sources_in(linux_sources core cpu cuda linux)
sources_in(wasm_sources core bare bare/wasm)
sources_in(thumb_sources core bare bare/thumb)

# The same sources as an ordinary library, for clang-tidy and for tests of single parts.
modelc_library(runtime_parts SOURCES ${linux_sources} PUBLIC dlpack::dlpack)
target_compile_options(modelc_runtime_parts PRIVATE ${freestanding_flags})
set_target_properties(modelc_runtime_parts PROPERTIES EXCLUDE_FROM_ALL ON)

modelc_library(runtime SOURCES objects.cpp PUBLIC dlpack::dlpack)

get_target_property(dlpack_folders dlpack::dlpack INTERFACE_INCLUDE_DIRECTORIES)
find_path(MODELC_DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${dlpack_folders} REQUIRED)
modelc_embed(modelc_runtime dlpackHeader ${MODELC_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h)
modelc_embed(modelc_runtime runtimeHeader ${PROJECT_SOURCE_DIR}/include/modelc/runtime.h)

# Compiles SOURCES to ARCHITECTURE.o and embeds it as NAME. Further arguments are flags.
function(embed_runtime name architecture sources)
  # One translation unit makes one object, and lets the checks on a run's path be inlined.
  list(TRANSFORM sources REPLACE ".+" "#include \"runtime/\\0\"\n")
  string(JOIN "" includes ${sources})
  set(whole ${CMAKE_CURRENT_BINARY_DIR}/whole_${architecture}.cpp)
  file(CONFIGURE OUTPUT ${whole} CONTENT "${includes}")

  set(object ${CMAKE_CURRENT_BINARY_DIR}/${architecture}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${MODELC_CLANG} --no-default-config ${ARGN}
            -std=c++23 ${freestanding_flags} -fvisibility=hidden -fno-stack-protector
            -ffunction-sections -fdata-sections -fno-ident
            -nostdlibinc -idirafter ${MODELC_DLPACK_INCLUDE_DIR}
            -I ${PROJECT_SOURCE_DIR}/include -I ${PROJECT_SOURCE_DIR}/lib
            "$<TARGET_PROPERTY:modelc_options,INTERFACE_COMPILE_OPTIONS>"
            -MD -MF ${object}.d -c whole_${architecture}.cpp -o ${object}
    DEPENDS ${whole}
    DEPFILE ${object}.d
    COMMENT "Building the runtime for ${architecture}"
    COMMAND_EXPAND_LISTS VERBATIM)
  modelc_embed(modelc_runtime ${name} ${object})
endfunction()

set(linux_flags -O2 -fPIC -fasynchronous-unwind-tables)
embed_runtime(runtimeForX86 x86_64 "${linux_sources}"
  --target=x86_64-linux-gnu -march=x86-64 ${linux_flags})
embed_runtime(runtimeForArm aarch64 "${linux_sources}"
  --target=aarch64-linux-gnu -march=armv8-a -mno-outline-atomics ${linux_flags})
embed_runtime(runtimeForWasm wasm32 "${wasm_sources}" --target=wasm32 -mcpu=lime1 -Os)
embed_runtime(runtimeForThumb thumb "${thumb_sources}"
  --target=thumbv7em-none-eabihf -mcpu=cortex-m4 -Oz -fomit-frame-pointer)

# Rust's archive, as one object without its debugging information.
set(rust_libraries ${LLVM_LIBRARY_DIR}/rustlib/wasm32-unknown-unknown/lib)
file(GLOB MODELC_WASM_BUILTINS ${rust_libraries}/libcompiler_builtins-*.rlib)
if(NOT MODELC_WASM_BUILTINS)
  message(FATAL_ERROR "${rust_libraries} has no compiler-builtins; see environment.yml")
endif()
find_program(MODELC_WASM_LD wasm-ld HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_custom_command(OUTPUT wasm_builtins.o
  COMMAND ${MODELC_WASM_LD} --relocatable --strip-debug --whole-archive ${MODELC_WASM_BUILTINS}
          -o wasm_builtins.o
  DEPENDS ${MODELC_WASM_BUILTINS}
  VERBATIM)
modelc_embed(modelc_runtime wasmBuiltins ${CMAKE_CURRENT_BINARY_DIR}/wasm_builtins.o)
