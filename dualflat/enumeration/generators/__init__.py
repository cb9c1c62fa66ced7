"""Finding generators on the manifold that give a partition, and verifying them."""

from dualflat.enumeration.generators.scene import Scene
from dualflat.enumeration.generators.search import candidates, have_generators, proof_seconds

__all__ = ["Scene", "candidates", "have_generators", "proof_seconds"]
