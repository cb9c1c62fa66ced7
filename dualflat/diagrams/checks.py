"""The invariants of a diagram."""


class InvariantError(AssertionError):
    """A diagram breaks one of its invariants."""
