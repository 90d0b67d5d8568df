"""What benchmarks/drop_in/run runs: other projects' packages on modelc.InferenceSession."""
