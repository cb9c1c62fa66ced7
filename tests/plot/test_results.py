"""Arrangements, partitions, clusters, matrices and charts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import dualflat
from dualflat import plot
from dualflat.structures import Experiment, structure
from tests.plot.pixels import render

SMALL = st.integers(-2, 2)
LINES = st.lists(st.tuples(SMALL, SMALL, SMALL).filter(any), min_size=1, max_size=7)


@given(LINES)
def test_every_cell_of_an_arrangement_is_drawn_with_its_signs(rows):
    lines = dualflat.Arrangement([row[:2] for row in rows], [row[2] for row in rows])
    drawing = plot.arrangement(lines, Figure(), signs=True)
    signs = np.array([[1 if c == "+" else -1 for c in text.get_text()] for text in drawing.labels])
    assert sorted(signs.tolist()) == lines.signs().tolist()
    colors = drawing.cells.get_facecolor()
    for first, second in np.argwhere((signs[:, None] != signs).sum(axis=2) == 1):
        assert (colors[first] != colors[second]).any()


def test_arrangements_in_space_are_refused():
    with pytest.raises(ValueError, match="in the plane"):
        plot.arrangement(dualflat.Arrangement(np.eye(3)), "offscreen")


@pytest.mark.parametrize("weights", [None, "additive", "both"])
def test_each_point_of_a_sheet_lies_in_the_drawn_cell_of_its_class(weights):
    points = dualflat.Normal()([0, 1, 3, 4], [1, 2, 1.2, 2.1])
    found = dualflat.partitions(points, 3, weights)
    drawing = plot.partitions(found, "offscreen")
    assert [panel.row.tolist() for panel in drawing.panels] == found.labels().tolist()
    assert drawing.figure.get_suptitle().startswith(f"All {found.count()} ")
    for panel in drawing.panels:
        paths = panel.cells.get_paths()
        assert all(map(lambda label, xy: paths[label].contains_point(xy), panel.row, points.params))


def test_a_sheet_says_when_it_is_a_part_and_when_a_witness_is_missing():
    found = dualflat.partitions(dualflat.Euclidean(1)([1, 2, 3, 7, 8, 9]), 5)
    assert (
        plot.partitions(found, "offscreen", most=2).figure.get_suptitle().startswith("The first 2")
    )
    (panel,) = plot.partitions(found, "offscreen", rows=[0, 1, 2, 2, 3, 4]).panels
    assert panel.cells is None and panel.ax.texts[0].get_text() == "no witness found"
    with pytest.raises(ValueError, match="no partitions"):
        plot.partitions(dualflat.partitions(found.points, 7), "offscreen")


def test_each_cluster_lies_in_its_own_cell():
    points = dualflat.Poisson(2)(np.random.default_rng(0).gamma(3, 2, (60, 2)))
    drawing = plot.clusters(result := dualflat.kmeans(points, 3), "offscreen")
    for label, (part, path) in enumerate(
        zip(drawing.points, drawing.cells.get_paths(), strict=True)
    ):
        assert np.array_equal(part.get_offsets(), points.params[result.labels == label])
        assert path.contains_points(part.get_offsets()).all()


@pytest.mark.parametrize("rates", [[0, 0, 7, 8], [[0, 0], [0, 1], [7, 8], [8, 8]]])
def test_clusters_with_a_centroid_on_the_edge_have_no_cells(rates):
    points = dualflat.Poisson(np.ndim(rates)).points(rates)
    drawing = plot.clusters(dualflat.kmeans(points, 2), "offscreen", labels="abcd")
    render(drawing.figure)
    assert drawing.cells is None and sum(len(part.get_offsets()) for part in drawing.points) == 4


def test_a_plane_in_five_dimensions_is_projected_without_distortion():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 5)) + 100
    drawing = plot.clusters(dualflat.kmeans(dualflat.Euclidean(5).points(x), 1), "offscreen")
    np.testing.assert_allclose(pdist(drawing.points[0].get_offsets()), pdist(x))
    assert drawing.ax.get_xlabel().startswith("principal axis 1")


def test_a_matrix_names_its_rows_in_plain_text_and_marks_infinity():
    values = [[0, np.inf], [2, 0]]
    drawing = plot.matrix(values, "offscreen", labels=[r"$\x$", "b"], quantity=r"$\y$")
    render(drawing.figure)
    assert [text.get_text() for text in drawing.ax.get_xticklabels()] == [r"$\x$", "b"]
    assert drawing.image.get_clim() == (0, 2)
    assert drawing.colorbar.ax.get_ylabel() == r"$\y$ (grey: infinite)"


def test_streams_share_one_scale():
    found = structure(dualflat.Normal()([[0, 1, 2], [0, 4, 8]], 1))
    drawing = plot.matrix(found, "offscreen", streams=["c1", "c2"], cmap="gray")
    assert [panel.image.get_clim() for panel in drawing.panels] == [pytest.approx((0, 8))] * 2
    assert [ax.get_title() for ax in drawing.axes] == ["c1", "c2"]


def test_the_bound_shows_each_column_of_the_table():
    table = dualflat.check_bound(dualflat.Euclidean(1), 2, [2, 4, 8])
    drawing = plot.bound(table, "offscreen", ms=9)
    render(drawing.figure)
    assert drawing.lines["partitions"].get_xydata().tolist() == [[2, 1], [4, 3], [8, 7]]
    assert drawing.lines["theorem5"].get_label() == "$n^{4}$  (4.00)"
    assert drawing.lines["cells"].get_markersize() == 9 and len(drawing.legend.texts) == 8
    assert (drawing.ax.get_xscale(), drawing.ax.get_yscale()) == ("log", "log")


def test_accuracy_always_names_its_corpus():
    table, speakers, curves = np.empty((1, 0)), np.array([1, 2]), np.array([[0.25, 1.0]])
    made_up = Experiment("Synthetic", "", True, ("kl",), (), table, speakers, curves, [])
    drawing = plot.accuracy(made_up, "offscreen", title="Mine")
    assert drawing.ax.get_title() == "Mine\nSynthetic"
    assert drawing.lines["kl"].get_xydata().tolist() == [[1, 25], [2, 100]]


OF_DIAGRAMS = ["diagram", "lift", "densities", "delaunay"]
OF_OTHERS = ["ball", "clusters", "partitions", "arrangement", "bound"]


@pytest.mark.parametrize("name", OF_DIAGRAMS + OF_OTHERS)
def test_sites_in_place_of_a_result_are_refused_by_name(name):
    with pytest.raises(ValueError, match=r"must be of type \w+, not Points"):
        getattr(plot, name)(dualflat.Poisson()([1, 2]), "offscreen")


def test_a_long_name_cannot_crowd_out_a_matrix():
    drawing = plot.matrix(np.eye(2), "offscreen", labels=["a", "b" * 20_000])
    assert [tick.get_text() for tick in drawing.ax.get_yticklabels()] == ["a", "b" * 39 + "…"]
