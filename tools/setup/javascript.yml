# What runs, lints and type-checks the JavaScript that loads WebAssembly modules.
name: modelc-javascript
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=22
  - biome=2.4
  - typescript=5.9
