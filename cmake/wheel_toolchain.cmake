# A wheel is built in the environment of tools/dev, since pip's has neither LLVM nor the libraries.
set(environment "$ENV{MODELC_ENV}")
if(NOT environment)
  execute_process(COMMAND tools/setup/make_environment environment.yml
    WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}"
    OUTPUT_VARIABLE environment OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()

set(CMAKE_C_COMPILER "${environment}/bin/clang")
set(CMAKE_CXX_COMPILER "${environment}/bin/clang++")
set(CMAKE_PREFIX_PATH "${environment}")
set(CMAKE_LINKER_TYPE LLD)
