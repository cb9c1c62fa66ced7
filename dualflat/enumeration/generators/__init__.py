"""Finding generators on the manifold that give a partition, and verifying them."""

from dualflat.enumeration.generators.polish import Proposal, polished
from dualflat.enumeration.generators.scene import Scene
from dualflat.enumeration.generators.search import candidates, have_generators, proof_seconds

__all__ = ["Proposal", "Scene", "candidates", "have_generators", "polished", "proof_seconds"]
