# What only the tests need. It is apart from environment.yml so that a first build starts sooner.
name: modelc-tests
channels:
  - conda-forge
  - nodefaults
dependencies:
  # For ONNX's stored test cases, which only its Python package ships, and to write models.
  - onnx=1.22
  # For --dump-graph=svg.
  - graphviz
  # For the graph JSON's schema.
  - jsonschema
  # To install the Python package.
  - pip
  - setuptools>=70
  # To read GPU machine code, and for CuTe's layouts of the tensor cores' fragments.
  - cuda-cuobjdump=13.0
  - cuda-nvdisasm=13.0
  - cutlass=4.3
  # To run AArch64 libraries, and x86-64 ones on a CPU without AVX-512.
  - qemu-execve-aarch64
  - sysroot_linux-aarch64=2.34
  - valgrind
  # For the Python package's frames, and for examples/table. skl2onnx 1.20 needs this scikit-learn.
  - pandas
  - polars
  - scikit-learn=1.8
  - skl2onnx=1.20
