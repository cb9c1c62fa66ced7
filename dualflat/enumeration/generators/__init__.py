"""Finding generators on the manifold that give a partition, and verifying them."""
