import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay
from scipy.spatial.distance import pdist

from dualflat.plot.palette import FILLS, color_numbers, fills

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


@pytest.mark.parametrize("vision", VISION)
def test_fills_are_far_apart_in_cielab(vision):
    linear = (((FILLS[:, :3] + 0.055) / 1.055) ** 2.4 @ np.transpose(VISION[vision])).clip(0, 1)
    x, y, z = np.cbrt(linear @ TO_XYZ.T / TO_XYZ.sum(axis=1)).T
    assert pdist(np.c_[116 * y, 500 * (x - y), 200 * (y - z)]).min() > 15


@given(st.integers(4, 400), st.integers(0, 1000))
def test_planar_graphs_keep_to_the_palette(count, seed):
    triangles = Delaunay(np.random.default_rng(seed).standard_cauchy((count, 2))).simplices
    pairs = np.vstack([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])
    numbers = color_numbers(pairs, count)
    assert (numbers[pairs[:, 0]] != numbers[pairs[:, 1]]).all() and numbers.max() < len(FILLS)


def test_cells_that_all_touch_all_differ():
    pairs = np.array(list(itertools.combinations(range(20), 2)))
    assert len(np.unique(fills(color_numbers(pairs, 20)), axis=0)) == 20


def test_a_clash_changes_one_colour_only():
    chain = np.array([[0, 1], [1, 2], [2, 3]])
    assert np.sum(color_numbers(chain, 4, [5, 3, 3, 4]) != [5, 3, 3, 4]) == 1
