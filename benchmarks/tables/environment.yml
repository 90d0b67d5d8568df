# What fits and converts the tabular models, and runs the peers. `benchmarks/tables/run` makes it.
name: modelc-tables
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  # Their makers' own builds, which are what their users run.
  - pip:
      - numpy==2.6.0
      - pandas==3.1.2
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - skl2onnx==1.20.0
      # skl2onnx cannot be imported beside 1.10.
      - scikit-learn==1.8.0
      - onnxmltools==1.16.0
      - lightgbm==4.7.0
      - xgboost-cpu==3.4.1
      - lleaves==1.3.0
      # lleaves needs the pass manager that later releases dropped.
      - llvmlite==0.43.0
      - treelite==4.8.1
      - tl2cgen==1.0.0
      # benchmarks/main.py imports it.
      - matplotlib==3.11.2
