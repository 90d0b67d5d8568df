# Packages that call ONNX Runtime, each with its models. `benchmarks/drop_in/run` makes it.
name: modelc-drop-in
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - magika==1.0.3
      - rapidocr==3.10.0
      - onnxruntime==1.32.0
      - numpy==2.6.0
      # It draws the pages that RapidOCR reads.
      - pillow==13.0.0
      # benchmarks/main.py imports these.
      - matplotlib==3.11.2
      - onnx==1.24.0
