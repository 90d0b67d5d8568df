# What exports the suite and runs the peers. `benchmarks/run` makes this environment.
name: modelc-benchmarks
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.10
  - torchvision=0.25
  - transformers=5.17
  - onnx=1.21
  - onnxscript=0.5.6
  - matplotlib-base
  - cuda-cuobjdump=13.0
  - cuda-nvdisasm=13.0
  - pip
  # Their makers' own builds, which are what their users run.
  - pip:
      - onnxruntime==1.32.0
      - onnxruntime-genai==0.18.0
      - openvino==2026.5.1
      - timm==1.0.32
      - gguf==0.19.0
      # For llama-cpp-python, which is built for each CPU outside this environment.
      - diskcache==5.6.4
