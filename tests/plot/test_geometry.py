"""Geodesics, balls, bisectors, triangulations, lifts and densities."""

import numpy as np
import pytest
import shapely
from matplotlib.figure import Figure
from scipy import stats
from scipy.spatial import Delaunay

import dualflat
from dualflat import plot
from dualflat.geometry import Ball
from tests.plot.pixels import normal_kl, render

NORMAL = dualflat.Normal()
P, Q = np.array([-1.0, 0.7]), np.array([1.5, 1.6])


def test_a_dual_geodesic_of_normals_is_a_circle_around_the_axis():
    (arc,) = plot.geodesic(NORMAL(-3, 4), NORMAL(4, 3), "offscreen").lines.get_segments()
    np.testing.assert_allclose(np.hypot(*arc.T), 5)
    np.testing.assert_allclose(np.hypot(*(arc[1:] + arc[:-1]).T / 2), 5, atol=2e-3)


def test_a_geodesic_across_many_scales_has_no_long_chord():
    drawing = plot.geodesic(NORMAL(0, 1e-4), NORMAL(1, 1), "offscreen", kind="primal", lw=4)
    (arc,) = drawing.lines.get_segments()
    mu, sigma = (arc[1:] + arc[:-1]).T / 2
    np.testing.assert_allclose(mu, (sigma**2 - 1e-8) / (1 - 1e-8), atol=1e-3)
    assert drawing.lines.get_linewidth() == [4]


@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_a_circle_is_at_its_radius(kind):
    rim = plot.ball(Ball(NORMAL(*P), 0.3, kind=kind), "offscreen").circle.get_xydata()
    np.testing.assert_allclose(normal_kl(rim, P) if kind == "dual" else normal_kl(P, rim), 0.3)


def test_a_circle_has_a_gap_where_the_ball_meets_the_domains_edge():
    drawing = plot.ball(Ball(dualflat.Poisson(2)([0.5, 6]), 1), "offscreen")
    assert 0 < np.isnan(drawing.circle.get_xdata()).mean() < 0.5
    assert drawing.disc.get_xy()[:, 0].min() == pytest.approx(0, abs=1e-12)


def test_a_ball_and_a_bisector_on_a_line_are_upright_strokes():
    line = dualflat.Euclidean(1)
    ends = plot.ball(Ball(line(1), 2), "offscreen").circle.get_xdata()
    assert set(ends[np.isfinite(ends)].round(9)) == {-1, 3}
    (stroke,) = plot.bisector(line(1), line(4), "offscreen").lines.get_segments()
    assert stroke[:, 0].tolist() == [2.5, 2.5]


@pytest.mark.parametrize("w", [1, 3])
def test_a_bisector_is_equally_far_from_both_sites_and_keeps_the_given_limits(w):
    ax = Figure().add_subplot(xlim=(-4, 4), ylim=(0.1, 3))
    lines = plot.bisector(NORMAL(*P), NORMAL(*Q), ax, multiplicative=[w, 1]).lines
    x = np.vstack(lines.get_segments())
    x = x[(np.abs(x[:, 0]) < 4) & (x[:, 1] > 0.1) & (x[:, 1] < 3)]  # The frame cuts through chords.
    np.testing.assert_allclose(w * normal_kl(x, P), normal_kl(x, Q), atol=1e-6)
    assert len(x) > 10 and len(lines.get_segments()) <= 3 and ax.get_xlim() == (-4, 4)


def test_delaunay_edges_are_scipys():
    xy = np.random.default_rng(0).random((20, 2))
    drawing = plot.delaunay(dualflat.voronoi(dualflat.Euclidean(2).points(xy)), "offscreen")
    ends = [arc[[0, -1]] for arc in drawing.lines.get_segments()]
    found = {frozenset(np.abs(xy - end[:, None]).sum(axis=2).argmin(axis=1)) for end in ends}
    assert found == {frozenset(t) - {v} for t in Delaunay(xy).simplices for v in t}


def test_delaunay_edges_of_cells_that_meet_outside_the_domain_are_dotted():
    sites = dualflat.Poisson(2).points([[1, 0.5], [2, 0.55], [4, 0.5]])
    diagram = dualflat.voronoi(sites)
    drawing = plot.delaunay(diagram, "offscreen")
    assert not diagram.delaunay.inside.any()
    assert len(drawing.lines.get_segments()) == 2
    np.testing.assert_allclose(drawing.beyond.get_segments()[0][[0, -1], 0], [1, 4])


@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_the_lift_of_a_line_touches_the_potential(kind):
    rates = np.array([1.0, 4, 9])
    drawing = plot.lift(dualflat.voronoi(dualflat.Poisson()(rates), kind), "offscreen")
    potential = (lambda x: x * np.log(x) - x) if kind == "dual" else np.exp
    at, slopes = (rates, np.log(rates)) if kind == "dual" else (np.log(rates), rates)
    x, y = drawing.potential.get_xydata().T
    np.testing.assert_allclose(y[np.isfinite(y)], potential(x[np.isfinite(y)]))
    x, y = np.vstack(drawing.envelope.get_segments()).T
    tangents = potential(at) + slopes * (x[:, None] - at)
    np.testing.assert_allclose(y, tangents.max(axis=1), atol=1e-12)
    np.testing.assert_allclose(drawing.lifted.get_offsets(), np.c_[at, potential(at)])


def test_the_lift_of_a_plane_has_a_facet_and_a_shadow_for_each_cell():
    sites = dualflat.Euclidean(2).points([[0, 0], [2, 0], [0, 2], [0.1, 0.1]])
    diagram = dualflat.voronoi(sites, additive=[0, 0, 0, 9])
    drawing = plot.lift(diagram, "offscreen", window=(-1, -1, 3, 3), labels="abcd")
    render(drawing.figure)
    assert len(drawing.envelope.get_paths()) == len(drawing.cells.get_paths()) == 3
    # The tangents at (0, 0) and at (2, 0) have the heights 0 and 2x − 2.
    floor, ceiling = drawing.ax.get_zlim()
    assert floor < 0 and ceiling > 4


def test_the_lift_of_normals_faces_the_eye_and_ends_in_a_level_rim():
    sites = NORMAL([0, 1, 3, 4, 2, 2], [1, 2, 1, 2, 0.5, 3])
    drawing = plot.lift(dualflat.voronoi(sites), "offscreen")
    x, y, z = np.vstack(drawing.potential._segments3d).T
    x, y, z = (values[np.isfinite(z)] for values in (x, y, z))
    np.testing.assert_allclose(z, -np.log(2 * np.pi * np.e * (y - x**2)) / 2)
    rim = z > z.max() - 1e-3
    assert np.histogram(x[rim], 10, (0, 4))[0].min() > 10
    render(drawing.figure)
    envelope, floor = (
        sum(shapely.Polygon(*path.to_polygons()).area for path in part.get_paths())
        for part in (drawing.envelope, drawing.cells)
    )
    assert envelope > floor
    ticks, (bottom, top) = drawing.ax.get_zticks(), drawing.ax.get_zlim()
    assert ticks[0] < (bottom + top) / 2 < ticks[-1]  # The name of the axis stands in its middle.


def test_lifts_that_do_not_exist_are_refused():
    sites = NORMAL([0, 1], 1)
    with pytest.raises(ValueError, match="no shadow"):
        plot.lift(dualflat.voronoi(sites, multiplicative=[1, 2]), "offscreen")
    with pytest.raises(ValueError, match='projection="3d"'):
        plot.lift(dualflat.voronoi(sites), Figure().add_subplot())


def test_cells_end_where_the_densities_cross():
    drawing = plot.densities(dualflat.voronoi(dualflat.Rayleigh()([1, 2])), "offscreen")
    for scale, graph in zip((1, 2), drawing.curves.get_segments(), strict=True):
        np.testing.assert_allclose(graph[:, 1], stats.rayleigh.pdf(graph[:, 0], scale=scale))
    (border,) = drawing.borders.get_segments()
    first, second = stats.rayleigh.pdf(border[0, 0], scale=[1, 2])
    assert first == pytest.approx(second, rel=1e-5)


def test_counts_have_their_probabilities_at_whole_numbers():
    drawing = plot.densities(dualflat.voronoi(dualflat.Binomial(6)([0.2, 0.7])), "offscreen")
    x, y = drawing.curves.get_segments()[1].T
    assert x.tolist() == list(range(7))
    np.testing.assert_allclose(y, stats.binom.pmf(x, 6, 0.7))


def test_densities_need_one_parameter():
    with pytest.raises(ValueError, match="one parameter"):
        plot.densities(dualflat.voronoi(NORMAL([0, 1], 1)), "offscreen")
