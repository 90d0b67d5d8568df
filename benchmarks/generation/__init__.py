"""Times and checks text generation, beside ONNX Runtime and llama.cpp."""
