"""Voronoi partitions of finite point sets: counts, lists, witnesses and the bound."""
