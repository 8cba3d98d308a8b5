"""The parts of benchmarks/rails."""
