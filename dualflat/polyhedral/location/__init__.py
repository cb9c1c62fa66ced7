"""Point location: which affine functions are the largest at given points, with no hull."""

from dualflat.polyhedral.location.ranking import highest

__all__ = ["highest"]
