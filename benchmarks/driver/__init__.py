"""The parts of benchmarks/compare."""


class Failure(Exception):
    """Ends the comparison. Its text is for the user."""
