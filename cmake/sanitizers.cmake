if(MODELC_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  # Protobuf and Abseil are not instrumented, so their containers must keep their usual layout.
  add_compile_definitions(NDEBUG_SANITIZER)
  # Its libraries differ in their flags, so they could not share these.
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

# For code that is linked into compiled models, which have no sanitizer runtime.
function(modelc_never_sanitize target)
  if(MODELC_SANITIZE)
    target_compile_options(${target} PRIVATE -fno-sanitize=all)
  endif()
endfunction()
