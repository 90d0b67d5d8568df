# The browser in which a slow test opens examples/web.
name: modelc-browser
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - firefox
  - geckodriver
  - selenium
  # Even headless, Firefox loads these, and its package does not ask for them.
  - gtk3
  - alsa-lib
  # For test/system/harness.py.
  - onnx=1.22
