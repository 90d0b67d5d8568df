# These use modelc as a build script would. They need the Python of tools/setup/tests.yml.
find_program(system_python python3 HINTS $ENV{MODELC_TEST_TOOLS}/bin NO_CMAKE_PATH REQUIRED NO_CACHE)

function(system_test name)
  add_test(NAME "system: ${name}"
    COMMAND ${system_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties("system: ${name}" PROPERTIES LABELS "${ARGN}" ENVIRONMENT
    "MODELC_BUILD=${PROJECT_BINARY_DIR};MODELC_TOOLCHAIN=${LLVM_INSTALL_PREFIX}")
endfunction()

system_test(cache)
system_test(compatibility)
system_test(cross)
system_test(faults)
system_test(files)
system_test(formats)
system_test(gpu_code)
system_test(python_compile)
system_test(python_runs)
system_test(python_session)
system_test(python_session_cache)
system_test(tune)
system_test(verify)
system_test(wasm)
# The sanitizers reserve more address space than these allow, and need their own libraries.
system_test(gpu_pack unsanitized)
system_test(install unsanitized)
system_test(limits unsanitized)
system_test(python_loading unsanitized)
system_test(static unsanitized)
foreach(name score serve_batching serve_protocol serve_setup)
  system_test(${name} unsanitized)
  set_property(TEST "system: ${name}" APPEND
    PROPERTY ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/python")
endforeach()
system_test(firmware slow)
system_test(older_x86 slow)
system_test(size slow)
system_test(wheel slow)
set(system_python ${PROJECT_SOURCE_DIR}/tools/setup/browser_python)
system_test(browser slow)
# This one needs Ray, from PyPI, and the machine to itself.
set(system_python ${PROJECT_SOURCE_DIR}/tools/setup/ray_python)
system_test(ray slow)
set_tests_properties("system: ray" PROPERTIES RUN_SERIAL ON)

# Tests build these themselves. This gives the linter their flags.
add_library(system_programs OBJECT EXCLUDE_FROM_ALL run_raw.c stress.c)
target_link_libraries(system_programs PRIVATE modelc_options dlpack::dlpack)
