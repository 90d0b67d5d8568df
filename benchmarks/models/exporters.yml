# Exporters that cannot share environment.yml: Optimum needs an older transformers, and
# nn.EmbeddingBag a newer onnxscript. The published check makes this environment when it needs it.
name: modelc-exporters
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.10
  - torchvision=0.25
  - onnx=1.21
  - matplotlib-base
  - pip
  - pip:
      - onnxruntime==1.32.0
      - onnxscript==0.7.2
      - onnxslim==0.1.99
      - optimum-onnx==0.1.0
      - transformers==4.57.6
      - ultralytics-opencv-headless==8.4.190
