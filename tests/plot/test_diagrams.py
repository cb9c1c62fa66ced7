import io
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import shapely
import sympy
from matplotlib.figure import Figure
from scipy.special import rel_entr

import dualflat
from dualflat import plot
from tests.plot.pixels import colors_at, inside, normal_kl, render, share_painted

RNG = np.random.default_rng(0)
PARAMS = np.c_[RNG.uniform(-2, 2, 12), RNG.uniform(0.6, 2, 12)]
SITES = dualflat.Normal().points(PARAMS)
DIAGRAM = dualflat.voronoi(SITES)
ADDITIVE, MULTIPLICATIVE = RNG.uniform(0, 0.3, 12), RNG.uniform(1, 5, 12)


def normals_at(xy, coords):
    x, y = xy.T
    with np.errstate(invalid="ignore"):
        if coords == "theta":
            return np.c_[-x / (2 * y), np.sqrt(-0.5 / y)]
        return np.c_[x, np.sqrt(y - x**2)] if coords == "eta" else xy


@pytest.mark.parametrize("coords", ["params", "theta", "eta"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kind": "primal", "additive": ADDITIVE},
        {"multiplicative": MULTIPLICATIVE},
        {"farthest": True},
    ],
    ids=" ".join,
)
def test_pixels_have_the_colour_of_the_nearest_site(coords, options):
    drawing = dualflat.voronoi(SITES, **options).plot("offscreen", coords)
    xy = inside(drawing.ax, 2000)
    x = normals_at(xy, coords)
    xy, x = xy[x[:, 1] > 0], x[x[:, 1] > 0, None]
    costs = normal_kl(PARAMS, x) if "kind" in options else normal_kl(x, PARAMS)
    costs = costs * options.get("multiplicative", 1) + options.get("additive", 0)
    owners = costs.argmax(axis=1) if "farthest" in options else costs.argmin(axis=1)
    assert share_painted(drawing, xy, owners) > 0.95


def test_thousands_of_cells_are_drawn_as_one_path_a_colour_and_look_the_same():
    diagram = dualflat.voronoi(dualflat.Euclidean(2).points(RNG.random((2100, 2))))
    merged, separate = diagram.plot("offscreen"), diagram.plot("offscreen", linewidth=0)
    assert (len(merged.cells.get_paths()), len(separate.cells.get_paths())) == (6, 2100)
    assert np.abs(render(merged.figure) - render(separate.figure)).mean() < 0.01


def test_a_hole_shows_the_cell_inside_it():
    sites = dualflat.Euclidean(2).points([[0, 0], [1, 0]])
    # The surrounding cell is painted last, and would cover the other.
    diagram = dualflat.voronoi(sites, multiplicative=[4, 1])
    drawing = diagram.plot("offscreen", window=(-2, -2, 2, 2))
    assert share_painted(drawing, [[-0.5, 0], [1.5, 1]], [0, 1]) == 1


def test_cells_of_order_two_are_those_of_the_two_nearest_sites():
    diagram = dualflat.voronoi(SITES, order=2)
    drawing = diagram.plot("offscreen", window=(-2, 0.5, 2, 2))
    xy = inside(drawing.ax, 500)
    nearest = np.sort(np.argsort(normal_kl(xy[:, None], PARAMS))[:, :2])
    owners = [np.sort(diagram.subsets).tolist().index(pair) for pair in nearest.tolist()]
    assert share_painted(drawing, xy, owners) > 0.93


def test_three_outcomes_go_on_a_triangle():
    sites, x = RNG.dirichlet([2, 2, 2], 9), RNG.dirichlet([2, 2, 2], 500)
    drawing = dualflat.voronoi(dualflat.Categorical(3).points(sites)).plot("offscreen")
    corners = [[0, 0], [1, 0], [0.5, 0.75**0.5]]
    np.testing.assert_allclose(drawing.sites.get_offsets(), sites @ corners)
    owners = rel_entr(x[:, None], sites).sum(axis=2).argmin(axis=1)
    assert share_painted(drawing, x @ corners, owners) > 0.95
    assert {"$p_{1}$", "$p_{2}$", "$p_{3}$"} <= {text.get_text() for text in drawing.ax.texts}


def test_a_close_look_at_three_outcomes_has_plain_axes_and_so_has_what_goes_on_top():
    sites = dualflat.Categorical(3).points([[0.01, 0.02, 0.97], [0.03, 0.01, 0.96]])
    ax = dualflat.voronoi(sites).plot("offscreen", window=(0, 0, 0.05, 0.05)).ax
    assert (ax.get_xlim(), ax.get_xlabel()) == ((0, 0.05), "$p_{1}$")
    np.testing.assert_allclose(plot.points(sites, ax).points.get_offsets(), sites.params[:, :2])


def test_a_slice_shows_the_cells_on_its_plane():
    sites = RNG.dirichlet([2] * 4, 30)
    section = dualflat.voronoi(dualflat.Categorical(4).points(sites)).slice(
        [0, 0, 0.2], *np.eye(2, 3)
    )
    drawing = plot.diagram(section, "offscreen", window=(0, 0, 1, 1))
    x = 0.8 * RNG.dirichlet([2, 2, 2], 500)
    owners = rel_entr(np.insert(x, 2, 0.2, axis=1)[:, None], sites).sum(axis=2).argmin(axis=1)
    assert share_painted(drawing, x[:, :2], owners) > 0.93
    assert drawing.outside.get_paths()[0].vertices.sum(axis=1).round(9).tolist().count(0.8) >= 2


@pytest.mark.parametrize("multiplicative", [None, [1, 6, 1]])
def test_a_line_is_a_band_of_intervals(multiplicative):
    rates = np.array([1.0, 4, 9])
    diagram = dualflat.voronoi(dualflat.Poisson()(rates), multiplicative=multiplicative)
    drawing = diagram.plot("offscreen", window=(0, 12))
    xy = inside(drawing.ax, 300) * [1, 0.8]
    costs = rel_entr(xy[:, :1], rates) - xy[:, :1] + rates
    assert share_painted(drawing, xy, (costs * (multiplicative or 1)).argmin(axis=1)) > 0.97


def test_a_line_shows_cells_that_weights_have_moved_off_their_sites():
    diagram = dualflat.voronoi(dualflat.Euclidean(1)([0, 1]), additive=[0, 9.5])
    assert diagram.plot("offscreen").ax.get_xlim()[1] > 10


def test_ticks_are_typeset_only_if_they_need_a_power_of_ten():
    ax = dualflat.voronoi(dualflat.Normal()([1e9, 3e9], [1, 2])).plot("offscreen").ax
    ax.figure.draw_without_rendering()
    assert "10^{9}" in ax.xaxis.get_offset_text().get_text()
    assert not any("$" in tick.get_text() for tick in ax.get_yticklabels())


@pytest.mark.parametrize(
    "settings",
    [{}, {"font.family": "serif"}, {"mathtext.fontset": "cm"}, {"axes.labelweight": "bold"}],
)
def test_the_name_of_an_axis_looks_as_mathtext_sets_it(settings):
    def ink(name):
        with matplotlib.rc_context(settings):
            figure = Figure(figsize=(2, 2), dpi=600, layout="constrained")
            ax = figure.add_subplot(xlabel=name)
            render(DIAGRAM.plot(ax).ax.figure)
            left, bottom, right, top = ax.xaxis.label.get_window_extent().padded(9).extents
        assert (ax.get_xlabel(), ax.xaxis.label.get_style()) == (r"$\mu$", "normal")
        dots = np.asarray(figure.canvas.buffer_rgba())[::-1, :, 0]
        dark = np.argwhere(dots[int(bottom) : int(top), int(left) : int(right)] < 128)
        return [len(dark), *np.cov(dark.T).ravel()]

    assert ink("") == pytest.approx(ink(r"$\mu$"), rel=0.1)


def test_sites_far_from_the_origin_are_drawn_as_those_near_it():
    shift = np.array([1.7e9, 0])
    drawing = dualflat.voronoi(dualflat.Normal().points(PARAMS + shift)).plot("offscreen")
    xy = inside(drawing.ax, 500)
    xy = xy[xy[:, 1] > 0]
    owners = normal_kl(xy[:, None] - shift, PARAMS).argmin(axis=1)
    assert share_painted(drawing, xy, owners) > 0.95


@pytest.mark.parametrize("params", [[[0, 1]], [[0, 1], [1, 1]], [[5, 1e-9], [5, 2e-9]]])
@pytest.mark.parametrize("coords", ["params", "theta"])
def test_the_default_window_has_room_around_sites_that_span_nothing(params, coords):
    sites = dualflat.Normal().points(params)
    low, high = dualflat.voronoi(sites).plot("offscreen", coords).ax.viewLim.get_points()
    assert ((low < sites.get(coords)) & (sites.get(coords) < high)).all()


def test_a_polygon_window_clips_the_cells():
    drawing = DIAGRAM.plot("offscreen", window=shapely.Polygon([(-2, 1), (2, 1), (0, 2)]))
    corner, middle = colors_at(render(drawing.figure), drawing.ax, [[-1.9, 1.9], [0, 1.1]])
    assert corner.min() == 1 > middle.min()


def test_the_domains_edge_follows_the_limits():
    drawing = DIAGRAM.plot("offscreen", "eta")
    drawing.ax.set(xlim=(3, 5), ylim=(0, 30))
    render(drawing.figure)
    x, y = drawing.outside.get_paths()[0].vertices.T
    seen = (x > 3) & (x < 5) & (y > 0) & (y < 30)
    assert seen.sum() > 5
    np.testing.assert_allclose(y[seen], x[seen] ** 2, atol=0.01)


def test_side_by_side_views_share_colours_and_neighbours_differ():
    drawing = DIAGRAM.plot("offscreen", ["params", "theta", "eta"])
    first, *others = (panel.cells.get_facecolor() for panel in drawing.panels)
    assert all(np.array_equal(first, other) for other in others)
    assert (first[DIAGRAM.neighbors[:, 0]] != first[DIAGRAM.neighbors[:, 1]]).any(axis=1).all()
    assert [ax.get_ylabel()[:8] for ax in drawing.axes] == [r"$\sigma$", r"$\theta_", r"$\eta_{2"]


def test_a_site_without_a_cell_is_a_cross():
    sites = dualflat.Euclidean(2).points([[0, 0], [1, 0], [2, 0]])
    drawing = dualflat.voronoi(sites, additive=[0, 9, 0]).plot("offscreen")
    assert drawing.hidden.get_offsets().tolist() == [[1, 0]]
    assert [len(path) > 0 for path in drawing.cells.get_paths()] == [True, False, True]


def test_styles_reach_the_cells_and_given_axes_are_used():
    ax = Figure().add_subplot()
    drawing = DIAGRAM.plot(ax, lw=3, ec="red", array=np.arange(12), cmap="gray")
    render(ax.figure)
    assert drawing.ax is ax and drawing.cells in ax.collections
    assert drawing.cells.get_linewidth() == [3]
    assert drawing.cells.get_facecolor()[[0, -1], 0].tolist() == [0, 1]


def test_no_setting_changes_and_nothing_is_shown(monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    plt.close(plt.figure())
    before = dict(matplotlib.rcParams)
    drawing = DIAGRAM.plot(labels=True)
    assert drawing.figure is plt.gcf() and dict(matplotlib.rcParams) == before
    plt.close(drawing.figure)


def test_offscreen_figures_need_no_pyplot():
    script = (
        "import io, sys, dualflat;"
        "dualflat.voronoi(dualflat.Poisson()([1, 2])).plot('offscreen').save(io.BytesIO());"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_the_suffix_chooses_the_format(tmp_path, name, start):
    DIAGRAM.plot("offscreen").save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_pdf_has_truetype_fonts_and_leaves_the_setting_alone():
    stream, before = io.BytesIO(), matplotlib.rcParams["pdf.fonttype"]
    DIAGRAM.plot("offscreen").save(stream, "pdf")
    assert b"/FontFile2" in stream.getvalue() and b"/Type3" not in stream.getvalue()
    assert matplotlib.rcParams["pdf.fonttype"] == before


def test_users_text_stays_text():
    x, y = sympy.symbols(["$x", "y_$^"])
    space = dualflat.Space.from_potential(psi=x**2 + y**2, theta=[x, y])
    texts = [r"$\nonsense{$", "<b>&", "=1+1", "$5 to $6"]
    diagram = dualflat.voronoi(space.points([[0, 0], [1, 0], [0, 1], [2, 2]]))
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        diagram.plot("offscreen", labels=texts, title="$a$\x00").save(stream, "svg")
    assert {*texts, "$a$ ", "$x", "y_$^"} <= set(ElementTree.XML(stream.getvalue()).itertext())


def test_figures_pickle():
    figure = DIAGRAM.plot("offscreen", "eta", labels=True).figure
    copy = pickle.loads(pickle.dumps(figure))
    assert np.array_equal(render(copy), render(figure))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coords": "polar"}, "coords: must be one of"),
        ({"labels": ["a"]}, "labels: needs 12 texts"),
        ({"colors": ["red", "blue"]}, "colors: needs 1 colour or 12"),
        ({"window": (0, 1, 0, 2)}, "window: .* not empty"),
        ({"window": (0, 1)}, r"window: must be \(x0, y0, x1, y1\)"),
        ({"window": {"eta": (0, 1, 1, 2)}}, "window: .*'eta'"),
        ({"figsize": (3, 2)}, r"figsize: .* ax=plt.figure\(figsize=\(3, 2\)"),
        ({"ax": "offscreen", "colour": "red"}, "colour: is no option of plot.diagram"),
        ({"ax": 3}, "ax: must be Axes"),
        ({"ax": Figure().add_subplot(), "coords": ["eta", "theta"]}, "ax: .* needs 2 Axes"),
    ],
)
def test_bad_arguments_are_named_and_leave_no_figure(options, message):
    before = plt.get_fignums()
    with pytest.raises(ValueError, match=message):
        DIAGRAM.plot(**options)
    assert plt.get_fignums() == before


def test_three_dimensions_point_to_slices():
    with pytest.raises(ValueError, match=r"Diagram\.slice"):
        dualflat.voronoi(dualflat.Euclidean(3).points(np.eye(3))).plot()


def test_ticks_are_few_and_in_view_unless_others_are_chosen():
    diagram = dualflat.voronoi(dualflat.Normal()([0, 1], [1, 2]))
    ax = diagram.plot("offscreen", window=(-0.05, 0.5, 1.7, 3)).ax
    assert ax.get_xticks().tolist() == [0, 0.5, 1, 1.5]
    ax.set_xlim(12, 9)
    assert ax.get_xticks().tolist() == [9, 9.5, 10, 10.5, 11, 11.5, 12]
    ax.locator_params(nbins=30)
    assert len(ax.get_xticks()) == 31
    ax.clear()
    ax.locator_params(nbins=30)
    assert len(diagram.plot(ax, window=(9, 1, 12, 2)).ax.get_xticks()) >= 31
