"""Sums and integrals of q·g(p/q) in log space, for many pairs at once."""
