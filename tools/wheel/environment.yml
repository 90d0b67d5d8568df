# What `tools/dev wheel` needs beside the build's environment.
name: modelc-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - python-build
  - scikit-build-core>=1.0
  - cmake>=3.29
  - ninja
  # manylinux.py calls its functions, which may change.
  - auditwheel=6.6
