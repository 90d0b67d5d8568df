"""Throughput and latency of the server, with modelc and with ONNX Runtime inside it."""
