# What `chat` needs. Only the model builder uses PyTorch, transformers and ONNX Runtime.
name: modelc-chat
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - numpy
  - jinja2
  - tokenizers
  - pytorch-cpu=2.10
  - transformers=5.17
  - onnx=1.21
  - onnx-ir=0.1.12
  - pip
  - pip:
      - onnxruntime==1.32.0
      - onnxruntime-genai==0.18.0
