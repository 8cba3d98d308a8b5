"""The parts of benchmarks/verbs/compare."""
