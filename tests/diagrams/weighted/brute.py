"""Random weighted diagrams, and checks of their structure against polygons and divergences."""

import numpy as np
import pytest
import shapely

import dualflat
from tests.diagrams.planar.brute import costs


def weighted(sites, kind="dual", additive=0.0, seed=0):
    random = np.random.default_rng(seed + 100)
    shifts = random.uniform(0, additive, len(sites)) if additive else None
    return dualflat.voronoi(sites, kind, shifts, random.uniform(0.5, 2, len(sites)))


def touching(cells):
    """The pairs of polygons that share a stretch of boundary."""
    first, second = shapely.STRtree(cells).query(cells, "intersects")
    shared = shapely.length(shapely.intersection(cells[first], cells[second])) > 1e-6
    return {
        (i, j)
        for i, j in zip(first[shared].tolist(), second[shared].tolist(), strict=True)
        if i < j
    }


def pairs(diagram):
    return set(map(tuple, diagram.neighbors.tolist()))


def assert_vertices_tie(diagram):
    table = costs(diagram, diagram.vertices)
    for row, cells in zip(table, diagram.faces(0), strict=True):
        assert len(cells) > diagram.sites.space.dim
        assert row[[*cells]] == pytest.approx(row.min(), rel=1e-6, abs=1e-12)
