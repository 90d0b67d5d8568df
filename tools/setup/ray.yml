# Ray, a client and a peer, for the slow tests of serving and for its benchmark.
name: modelc-serving
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  # Their makers' own builds, which are what their users run.
  - pip:
      - ray[data,serve]==2.61.0
      - tritonclient[http]==2.76.0
      - onnx==1.24.0
      - onnxruntime==1.32.0
      # To look for Ray's processes and ports.
      - psutil
      # benchmarks/main.py imports it.
      - matplotlib==3.11.2
