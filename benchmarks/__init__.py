"""What benchmarks/run runs. README.md gives the methods."""
