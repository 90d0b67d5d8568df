"""WebAssembly modules under Node, against the native library."""
