# Everything needed to build, test and lint modelc. `tools/dev` makes this environment.
name: modelc
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - clangxx=22.1
  - clang-tools=22.1
  - cmake>=3.29
  - ninja
  - ccache
  # Libraries
  - llvmdev=22.1
  - lld=22.1
  - zlib
  - zstd
  - libxml2-devel
  - libonnx=1.22
  - libprotobuf=7.35
  - cli11=2.7
  - spdlog=1.17
  - nlohmann_json=3.12
  - dlpack=1.3
  - miniz=3.1
  - libboost-devel=1.91
  - catch2=3.16
  - onednn=3.13=omp*
  # For its compiler-builtins: the libm and the builtins that go into WebAssembly modules.
  - rust-std-wasm32-unknown-unknown=1.96
  # Scripts and linters. The linters are pinned so that a new release cannot fail old code.
  - python>=3.11
  - numpy
  - ruff=0.16
  - mypy=2.3
  - shellcheck=0.11
