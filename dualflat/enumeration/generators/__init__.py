"""Finding generators on the manifold that give a partition, and verifying them."""

from dualflat.enumeration.generators.scene import Scene
from dualflat.enumeration.generators.search import have_generators, proof_seconds, scenes_of

__all__ = ["Scene", "have_generators", "proof_seconds", "scenes_of"]
