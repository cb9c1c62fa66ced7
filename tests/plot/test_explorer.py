import gc
import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import dualflat
from dualflat import plot
from tests.plot.pixels import inside

SITES = dualflat.Normal()([-1, 0, 1], [1, 2, 1.2])


class PlainCanvas(FigureCanvasAgg):
    """Like a notebook's canvas, it redraws everything."""

    supports_blit = False


def opened(sites=SITES, canvas=FigureCanvasAgg):
    return plot.explore(sites, canvas(Figure(figsize=(12, 6), dpi=50)).figure)


def send(ax, name, xy, button=1):
    event = MouseEvent(f"{name}_event", ax.figure.canvas, *ax.transData.transform(xy), button)
    event.canvas.callbacks.process(event.name, event)


def drag(ax, start, end):
    for name, xy in (("button_press", start), ("motion_notify", end), ("button_release", end)):
        send(ax, name, xy)


def screen(figure):
    return np.array(figure.canvas.buffer_rgba())


@pytest.mark.parametrize("canvas", [FigureCanvasAgg, PlainCanvas])
def test_a_drag_in_eta_repaints_what_a_full_redraw_would(canvas):
    explorer = opened(canvas=canvas)
    before = screen(explorer.figure)
    drag(explorer.axes["eta"], (0, 4), (0.5, 3.25))
    assert explorer.diagram.sites.params[1] == pytest.approx([0.5, 3**0.5], abs=0.05)
    after = screen(explorer.figure)
    explorer.figure.canvas.draw()
    assert np.array_equal(after, screen(explorer.figure))
    assert all(
        (a != b).any() for a, b in zip(np.hsplit(before, 3), np.hsplit(after, 3), strict=True)
    )


@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_weighted_cells_follow_a_drag_before_it_ends(kind):
    figure = FigureCanvasAgg(Figure(figsize=(12, 6))).figure
    sites = dualflat.Normal()(SITES.params[:, 0] + 1e5, SITES.params[:, 1])
    explorer = plot.explore(
        sites, figure, kind=kind, additive=[0.1, 0, 0], multiplicative=[1, 3, 2]
    )
    ax = explorer.axes["params"]
    send(ax, "button_press", (1e5, 2))
    send(ax, "motion_notify", (1e5 + 0.3, 1.5))
    assert explorer.diagram.sites.params[1] - [1e5, 0] == pytest.approx([0.3, 1.5], abs=0.02)
    places = inside(ax, 500)
    paths = ax.collections[-1].get_paths()  # One for each colour, and three cells all differ.
    drawn = np.argmax([path.contains_points(places) for path in paths], axis=0)
    assert (drawn == explorer.diagram.locate(places)).mean() > 0.98


def test_a_saved_figure_has_its_cells():
    explorer, stream = opened(), io.BytesIO()
    shown = screen(explorer.figure)
    explorer.figure.savefig(stream, format="rgba")
    assert np.mean(np.frombuffer(stream.getvalue(), np.uint8) == shown.ravel()) > 0.99


def test_sites_stay_inside_the_domain_and_one_always_remains():
    explorer = opened(dualflat.Normal()([1], 0.5))
    ax = explorer.axes["eta"]
    ax.set(xlim=(0, 2), ylim=(0, 3))
    outside = (1.5, 1)
    drag(ax, outside, outside)
    drag(ax, (1, 1.25), outside)
    send(ax, "button_press", (1, 1.25), button=3)
    assert explorer.diagram.sites.params.tolist() == [[1, 0.5]]


def test_every_space_on_offer_takes_the_sites_and_the_given_one_comes_back():
    explorer = opened(dualflat.InverseGaussian())
    choices, spaces = explorer.widgets["space"], []
    for index in [*range(1, len(choices.labels)), 0]:
        choices.set_active(index)
        spaces.append(explorer.diagram.sites.space)
        assert explorer.diagram.f_vector[-1] == 7
    assert len(set(spaces)) == len(choices.labels) and spaces[-1] == dualflat.InverseGaussian()


def test_sliders_weight_the_selected_site():
    explorer = opened()
    drag(explorer.axes["params"], (1, 1.2), (1, 1.2))
    explorer.widgets["multiplicative"].set_val(0.5)
    assert explorer.diagram.multiplicative.tolist() == [1, 1, 2]
    assert explorer.widgets["multiplicative"].valtext.get_text() == "2"


def test_the_figure_keeps_the_explorer_alive():
    ax = opened().axes["params"]
    gc.collect()
    before = screen(ax.figure)
    drag(ax, (0, 2), (0.5, 1.5))
    assert (screen(ax.figure) != before).any()


def test_what_cannot_be_explored_is_refused():
    with pytest.raises(ValueError, match="planar"):
        plot.explore(dualflat.Poisson())
    plt.switch_backend("agg")
    with pytest.raises(RuntimeError, match="display"):
        plot.explore().run()
