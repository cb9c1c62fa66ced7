import itertools
from datetime import datetime

import numpy as np
import pytest

import dualflat
from dualflat import plot
from tests.plot.pixels import render

RNG = np.random.default_rng(1)
# As crowded as a table of vowels by speaker: most of the sites lie in a narrow band.
SITES = dualflat.Normal()(RNG.uniform(900, 3100, 48), [*RNG.normal(135, 25, 46), 295, 363])
NAMES = [
    f"{a}{b} {who}" for a in "aeio" for b in "hrw" for who in ("boys", "girls", "men", "women")
]


def readable(drawing):
    """The labels that are shown, after checking that none overlaps another or the frame."""
    render(drawing.figure)
    shown = [label for label in drawing.labels if label.get_visible()]
    boxes = [label.get_window_extent() for label in shown]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(drawing.ax.bbox.count_contains(box.corners()) == 4 for box in boxes)
    return shown


@pytest.mark.parametrize("coords", ["params", "theta", "eta"])
def test_all_48_labels_are_shown_and_cover_no_site(coords):
    drawing = dualflat.voronoi(SITES).plot("offscreen", coords, labels=NAMES)
    shown = readable(drawing)
    assert [label.get_text() for label in shown] == NAMES
    assert np.array_equal([label.xy for label in shown], SITES.get(coords))
    marks = drawing.ax.transData.transform(SITES.get(coords))
    assert not any(label.get_window_extent().count_contains(marks) for label in shown)


def test_labels_without_room_come_back_in_a_larger_figure():
    drawing = plot.points(SITES, "offscreen", labels=NAMES)
    drawing.figure.set_size_inches(2.5, 2)
    assert 0 < len(readable(drawing)) < 48
    drawing.figure.set_size_inches(9, 6)
    assert len(readable(drawing)) == 48


def test_a_zoom_labels_only_the_sites_in_view():
    drawing = plot.points(SITES, "offscreen", labels=NAMES)
    drawing.ax.set_ylim(280, 400)
    assert [label.get_text() for label in readable(drawing)] == NAMES[46:]
    drawing.ax.set_ylim(500, 600)
    assert not readable(drawing)


def test_repeated_points_keep_their_labels_apart():
    drawing = plot.points(dualflat.Normal()([0] * 9, 1), "offscreen", labels=NAMES[:9])
    assert len(readable(drawing)) == 9


def test_dates_are_labels_without_a_time_of_midnight():
    days = [datetime(2026, 3, 1), np.datetime64("2026-03-02", "ns"), datetime(2026, 3, 3, 9)]
    diagram = dualflat.voronoi(dualflat.Poisson()([1, 2, 3, 4]))
    labels = diagram.plot("offscreen", labels=[*days, "lap 1 00:00"]).labels
    texts = [label.get_text() for label in labels]
    assert texts == ["2026-03-01", "2026-03-02", "2026-03-03 09:00:00", "lap 1 00:00"]
