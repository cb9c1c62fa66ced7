"""Pictures: from a finished result to pixels, and the explorer's redraws."""

import io
import os

import numpy as np

import dualflat
from benchmarks.harness import Seconds, job
from dualflat.plot.text import axis_names


def rendered(draw, **subplot):
    """A contender that makes Matplotlib's default figure, calls ``draw(ax)`` and renders it."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    def run():
        canvas = FigureCanvasAgg(Figure())
        draw(canvas.figure.add_subplot(**subplot))
        canvas.draw()

    return run


def random_sites(space, n):
    return space.points(np.random.default_rng(0).uniform(1, 3, (n, len(space.params))))


def named(ax, space):
    """The peers leave their axes without names, and typesetting two takes a sixth of a figure."""
    x, y = axis_names(space, "params")
    ax.set(xlabel=x, ylabel=y)
    return ax


def beside_scipy(space, n):
    from scipy.spatial import Voronoi, voronoi_plot_2d

    sites = random_sites(space, n)
    ours, theirs = dualflat.voronoi(sites), Voronoi(sites.params)
    return {
        "dualflat": rendered(ours.plot),
        "voronoi_plot_2d": rendered(lambda ax: voronoi_plot_2d(theirs, ax)),
        "with named axes": rendered(lambda ax: voronoi_plot_2d(theirs, named(ax, space))),
        "voronoi_plot_2d, no vertices": rendered(
            lambda ax: voronoi_plot_2d(theirs, ax, show_vertices=False, point_size=1)
        ),
    }


@job("plot Euclidean cells", [50, 10**4, 3 * 10**4], target=2, at=10**4)
def euclidean_cells(n):
    return beside_scipy(dualflat.Euclidean(2), n)


@job("plot curved cells of normals", [50, 10**4, 3 * 10**4], target=2, at=10**4)
def curved_cells(n):
    return beside_scipy(dualflat.Normal(), n)


@job("plot labelled cells", [10, 48, 480])
def labelled_cells(n):
    diagram = dualflat.voronoi(random_sites(dualflat.Normal(), n))
    return {"dualflat": rendered(lambda ax: diagram.plot(ax, labels=True))}


def dragging(sites, **weights):
    """Twenty redraws of a drag, in a window if there is a display and else on Agg."""
    from matplotlib import pyplot
    from matplotlib.backend_bases import MouseEvent

    explorer = dualflat.plot.explore(sites, **weights)
    canvas, ax = explorer.figure.canvas, explorer.axes["params"]
    if os.environ.get("DISPLAY"):
        pyplot.pause(0.5)

    def send(name, xy):
        event = MouseEvent(name, canvas, *ax.transData.transform(xy), 1)
        canvas.callbacks.process(name, event)
        canvas.flush_events()

    send("button_press_event", sites.params[0])
    way = np.linspace((1.2, 1.3), (2.8, 2.6), 20)

    def redraws():
        for xy in way:
            send("motion_notify_event", xy)

    return {"dualflat": redraws, "one second": lambda: Seconds(1)}


@job("20 explorer redraws", [7, 50, 500], target=1, at=50)
def explorer_redraw(n):
    return dragging(random_sites(dualflat.Normal(), n))


@job("20 explorer redraws, both weights", [7, 50, 500], target=1, at=50)
def weighted_explorer_redraw(n):
    rng = np.random.default_rng(1)
    weights = {"additive": rng.uniform(0, 0.2 / n, n), "multiplicative": rng.uniform(1, 2, n)}
    return dragging(random_sites(dualflat.Normal(), n), **weights)


@job("plot Delaunay geodesics", [10, 200, 2000])
def delaunay(n):
    diagram = dualflat.voronoi(random_sites(dualflat.Gamma(), n), "primal")
    return {"dualflat": rendered(lambda ax: dualflat.plot.delaunay(diagram, ax))}


@job("plot points, a geodesic, a ball and a bisector", [2, 1000, 10**4])
def geometry(n):
    points = random_sites(dualflat.Normal(), n)

    def draw(ax):
        dualflat.plot.points(points, ax)
        dualflat.plot.geodesic(points[0], points[1], ax)
        dualflat.plot.ball(dualflat.geometry.Ball(points[0], 0.1), ax)
        dualflat.plot.bisector(points[0], points[1], ax)

    return {"dualflat": rendered(draw)}


@job("plot the lift of a plane", [10, 100, 1000])
def lift(n):
    diagram = dualflat.voronoi(random_sites(dualflat.Poisson(2), n))
    return {"dualflat": rendered(lambda ax: dualflat.plot.lift(diagram, ax), projection="3d")}


@job("plot densities", [3, 30, 300])
def densities(n):
    diagram = dualflat.voronoi(random_sites(dualflat.Rayleigh(), n))
    return {"dualflat": rendered(lambda ax: dualflat.plot.densities(diagram, ax))}


@job("plot an arrangement of lines", [4, 20, 200])
def arrangement(n):
    rows = np.random.default_rng(0).integers(-999, 999, (n, 3))
    lines = dualflat.Arrangement(rows[:, :2], rows[:, 2])
    return {"dualflat": rendered(lambda ax: dualflat.plot.arrangement(lines, ax))}


@job("plot a sheet of partitions", [6, 24, 96])
def sheet(panels):
    found = dualflat.partitions(random_sites(dualflat.Normal(), 8), 3)

    def draw():
        dualflat.plot.partitions(found, "offscreen", most=panels).figure.draw_without_rendering()

    return {"dualflat": draw}


@job("plot clusters", [100, 10**4, 10**5])
def clusters(n):
    found = dualflat.kmeans(random_sites(dualflat.Normal(), n), 6, restarts=1)

    def scatter(ax):
        ax.scatter(*found.points.params.T, c=found.labels, s=4)

    return {
        "dualflat": rendered(lambda ax: dualflat.plot.clusters(found, ax)),
        "scatter": rendered(scatter),
        "with named axes": rendered(lambda ax: scatter(named(ax, found.points.space))),
    }


@job("plot a matrix", [25, 200, 2000])
def matrix(n):
    values = np.random.default_rng(0).random((n, n))
    return {
        "dualflat": rendered(lambda ax: dualflat.plot.matrix(values, ax)),
        "imshow and colorbar": rendered(lambda ax: ax.figure.colorbar(ax.imshow(values))),
    }


@job("plot the bound", [4, 10, 100])
def bound(sizes):
    table = dualflat.check_bound(dualflat.Euclidean(1), 2, range(2, sizes + 2))
    return {"dualflat": rendered(lambda ax: dualflat.plot.bound(table, ax))}


@job("plot accuracy curves", [3, 8, 80])
def accuracy(speakers):
    from dualflat.structures import Experiment

    curves = np.sort(np.random.default_rng(0).random((4, speakers)))
    parts = (tuple("abcd"), (), np.empty((4, 0)), np.arange(speakers) + 1, curves, [])
    made_up = Experiment("Random figures", "", True, *parts)
    return {"dualflat": rendered(lambda ax: dualflat.plot.accuracy(made_up, ax))}


@job("save a labelled diagram as PDF", [10, 48, 480])
def save(n):
    diagram = dualflat.voronoi(random_sites(dualflat.Normal(), n))
    return {"dualflat": lambda: diagram.plot("offscreen", labels=True).save(io.BytesIO(), "pdf")}
