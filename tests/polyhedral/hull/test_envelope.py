import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial import Delaunay

from dualflat.polyhedral.hull import Envelope, OutOfReachError, triangulation, upper_bound
from tests.polyhedral.hull.lifts import lift_of, lower_faces, paraboloid


def face_sets(envelope, codimension):
    rows = envelope.faces(codimension).rows.toarray()
    return sorted(np.flatnonzero(row).tolist() for row in rows)


@st.composite
def crowded_rows(draw):
    """Small integers, so that repeats, collinear slopes and coplanar rows abound."""
    dim = draw(st.integers(1, 4))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    slopes = random.integers(0, 3 if dim > 1 else 7, (draw(st.integers(dim + 1, 9)), dim))
    assume(np.linalg.matrix_rank(slopes - slopes[0]) == dim)
    heights = draw(st.integers(0, 1)) * (slopes**2).sum(axis=1)
    heights += random.integers(0, draw(st.integers(1, 3)), len(slopes))
    unit = draw(st.sampled_from([1, Fraction(1, 3), Fraction(10) ** 30]))
    shift = draw(st.sampled_from([0, 10**20]))
    return [[(x + shift) * unit for x in row] for row in np.c_[slopes, heights].tolist()]


@pytest.mark.parametrize("qhull", [True, False])
@given(rows=crowded_rows())
def test_every_face_matches_brute_force_on_degenerate_rows(rows, qhull):
    envelope = Envelope(lift_of(rows))
    with pytest.MonkeyPatch.context() as patch:
        if not qhull:
            patch.setattr(triangulation, "by_qhull", lambda table: None)
        assert envelope.is_convex()
    expected = [sorted(map(sorted, level)) for level in lower_faces(rows)]
    assert [face_sets(envelope, k) for k in range(len(expected))] == expected
    assert envelope.pairs().tolist() == expected[1]
    assert envelope.hidden.tolist() == [i for i in range(len(rows)) if [i] not in expected[0]]


@given(rows=crowded_rows())
def test_the_functions_of_a_corner_are_the_highest_there(rows):
    envelope = Envelope(lift_of(rows))
    for corner, simplex in enumerate(envelope.simplices[envelope.examples]):
        balls = envelope.corner_balls(np.array([corner]))[0]
        x = [
            Fraction(int(m)) * Fraction(2) ** int(e) for m, e in (b.mid().man_exp() for b in balls)
        ]
        values = [np.dot(row[:-1], x[:-1]) - row[-1] * x[-1] for row in rows]
        noise = max(abs(entry) for row in rows for entry in row) * Fraction(1, 10**35)
        assert all(values[row] >= max(values) - noise for row in simplex if row >= 0)
        rough, errors = envelope.rough_corners(envelope.examples[[corner]])
        assert (np.abs(rough - np.array(x, float)) <= errors + 1e-30).all()


@pytest.mark.parametrize(("dim", "count"), [(2, 300), (3, 200), (5, 40), (8, 14), (15, 20)])
def test_random_points_give_scipys_delaunay_triangulation(dim, count):
    points = np.random.default_rng(dim).random((count, dim))
    simplices = Envelope(lift_of(paraboloid(points))).simplices.tolist()
    expected = sorted(map(sorted, Delaunay(points).simplices.tolist()))
    assert sorted(sorted(simplex) for simplex in simplices if -1 not in simplex) == expected


def test_slopes_in_a_plane_of_space_give_prisms():
    points = [(x, y, x + 2 * y) for x, y in [(0, 0), (1, 0), (0, 1), (3, 3)]]
    envelope = Envelope(lift_of(paraboloid(points)))
    assert envelope.rank == 2
    assert np.cross(envelope.lineality[:, :3].astype(float), [1, 2, -1]).tolist() == [[0, 0, 0]]
    assert len(envelope.pairs()) == 5


def test_of_parallel_functions_only_the_first_highest_has_a_cell():
    envelope = Envelope(lift_of([[1, 2, 5], [1, 2, 3], [1, 2, 3], [1, 2, 4]]))
    assert (envelope.rank, envelope.hidden.tolist(), envelope.pairs().size) == (0, [0, 2, 3], 0)


@pytest.mark.parametrize(("dim", "count"), [(1, 6), (2, 3), (3, 9), (4, 9), (5, 10)])
def test_the_upper_bound_counts_the_faces_of_a_cyclic_polytope(dim, count):
    # Gale's evenness condition gives the facets.
    facets = [
        facet
        for facet in itertools.combinations(range(count), dim + 1)
        if len({sum(v < gap for v in facet) % 2 for gap in set(range(count)) - set(facet)}) <= 1
    ]
    counts = [
        len({face for facet in facets for face in itertools.combinations(facet, size)})
        for size in range(dim + 1, 0, -1)
    ]
    assert upper_bound(count, dim) == (max(1, counts[0] - 1), *counts[1:])


def test_a_quadratic_hull_in_three_dimensions_is_refused():
    t = np.random.default_rng(0).random(20_000)
    with pytest.raises(OutOfReachError, match="20,000 sites in 3 dimensions"):
        Envelope(lift_of(np.c_[t, t**2, t**3, t**4])).pairs()
