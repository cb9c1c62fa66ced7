"""Text stays on the page and apart, at the size that the user asks for."""

import io
import pickle
from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure

import dualflat
from dualflat import plot
from tests.plot.pixels import render

DIAGRAM = dualflat.voronoi(dualflat.Normal()([0, 1, 3, 4, 2, 2], [1, 2, 1, 2, 0.5, 3]))
LONG = r"Six normal distributions, $\nonsense{ and$ those nearest to each by their divergence"


def sized(drawing, *size):
    drawing.figure.set_size_inches(size)
    render(drawing.figure)
    return drawing


def assert_legible(figure, artists):
    boxes = [artist.get_window_extent() for artist in artists]
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize("title", [LONG, LONG * 3, "x" * 90, "Two\n" + LONG])
@pytest.mark.parametrize("size", [(3.4, 2.8), (7, 2.8)])
def test_a_long_title_fits_and_keeps_its_text(title, size):
    drawing = sized(DIAGRAM.plot("offscreen", title=title), *size)
    assert_legible(drawing.figure, [drawing.ax.title, drawing.ax])
    assert drawing.ax.get_title() == title and drawing.ax.title.get_fontsize() == 12


@pytest.mark.parametrize("width", [5, 7])
def test_the_titles_of_panels_keep_apart(width):
    drawing = sized(DIAGRAM.plot("offscreen", ["params", "theta", "eta"], title=LONG), width, 2.8)
    assert_legible(drawing.figure, [*drawing.figure.texts, *(ax.title for ax in drawing.axes)])


@pytest.mark.parametrize("sizes", [range(4, 13), range(10, 130, 10)])
def test_the_bound_fits_one_column(sizes):
    table = dualflat.check_bound(dualflat.Euclidean(1), 2, sizes)
    drawing = sized(plot.bound(table, "offscreen"), 3.4, 2.8)
    ax, ticks = drawing.ax, drawing.ax.get_xticklabels(which="both")
    assert_legible(drawing.figure, [ax, ax.title, drawing.legend, *ticks])
    assert ticks[-1].get_text() == str(sizes[-1])
    assert len(ticks) >= 4 and ax.get_position().width > 0.4
    assert min(text.get_fontsize() for text in drawing.legend.texts) >= 6


@pytest.mark.parametrize("size", [(5.4, 4.4), (3.4, 2.8)])
def test_the_entries_and_names_of_a_matrix_keep_apart(size):
    values = np.random.default_rng(0).uniform(100, 2000, (10, 10))
    drawing = sized(plot.matrix(values, "offscreen", labels=[f"no{i}" for i in range(10)]), *size)
    ax = drawing.ax
    assert [text.get_text() for text in ax.texts] == [str(round(x)) for x in values.flat]
    assert_legible(drawing.figure, [*ax.texts, *ax.get_xticklabels(), *ax.get_yticklabels()])
    assert np.array_equal(render(pickle.loads(pickle.dumps(ax.figure))), render(ax.figure))


def test_entries_are_short_and_left_out_where_they_cannot_be_read():
    drawing = plot.matrix([[1.2e5, 1e-5, 0.00025, 99.96, 1e100, -3e10, 0.5]], "offscreen")
    texts = [text.get_text() for text in drawing.ax.texts]
    assert texts == ["1.2e5", "1e-5", "2.5e-4", "100", "1e100", "-3e10", "0.5"]
    with_entries = render(sized(drawing, 1.8, 2).figure)
    for text in drawing.ax.texts:
        text.set_color("red")
    assert np.array_equal(render(drawing.figure), with_entries)


def test_a_chosen_size_is_the_size_of_the_page():
    resized = sized(DIAGRAM.plot("offscreen"), 3.5, 3)
    lift = sized(plot.lift(DIAGRAM, "offscreen"), 3.5, 3)
    given = (
        draw(DIAGRAM, Figure((3.5, 3), layout="constrained")) for draw in (plot.diagram, plot.lift)
    )
    for drawing in resized, lift, *given:
        drawing.save(stream := io.BytesIO(), "pdf")
        assert b"/MediaBox [ 0 0 252 216 ]" in stream.getvalue()


def test_a_page_grows_to_hold_what_lies_off_it():
    drawing = sized(DIAGRAM.plot("offscreen"), 3, 3)
    drawing.figure.text(1.5, 0.5, "a note")
    drawing.save(stream := io.BytesIO(), dpi=100)
    assert int.from_bytes(stream.getvalue()[16:20]) > 450


@pytest.mark.parametrize("size", [(3.4, 2.8), (3.4, 3.4), (7, 2.8)])
def test_long_names_of_a_matrix_stay_on_a_small_page(size):
    names = [f"a long name {i}" for i in range(10)]
    ax = sized(plot.matrix(np.eye(10), "offscreen", labels=names, title=LONG), *size).ax
    assert_legible(ax.figure, [ax.title, *ax.get_xticklabels(), *ax.get_yticklabels()])


def test_a_figure_of_the_default_size_is_cropped():
    drawing = dualflat.voronoi(dualflat.Euclidean(2).points([[0, 0], [1, 2]])).plot("offscreen")
    drawing.save(stream := io.BytesIO(), dpi=100)
    assert int.from_bytes(stream.getvalue()[16:20]) < 80 * drawing.figure.get_figwidth()


def test_two_tables_on_the_same_axes_keep_their_ticks():
    first, second = (dualflat.check_bound(dualflat.Euclidean(1), 2, n) for n in ([4, 8], [16, 32]))
    ax = plot.bound(second, plot.bound(first, "offscreen").ax).ax
    assert list(ax.get_xticks()) == [4, 8, 16, 32]


def test_a_sheet_names_each_side_once():
    drawing = plot.partitions(dualflat.partitions(DIAGRAM.sites, 2), "offscreen")
    for ax in drawing.axes:
        ax.set(xlabel="the mean of the second formant (Hz)", ylabel="its standard deviation (Hz)")
    axes = [axis for ax in drawing.axes for axis in (ax.xaxis, ax.yaxis) if axis.get_visible()]
    names = [axis.label for axis in axes if axis.label.get_visible()]
    assert len(names) == 2
    assert_legible(sized(drawing, 7, 5).figure, [*names, *drawing.axes])
