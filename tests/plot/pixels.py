"""Read a drawing as its reader does: from the rendered image."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg


def render(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3] / 255


def colors_at(image, ax, xy):
    x, y = ax.transData.transform(xy).astype(int).T
    return image[len(image) - 1 - y, x]


def share_painted(drawing, xy, owners):
    """The share of places that have the colour of the cell that should own them."""
    drawing.cells.set_linewidth(0)
    for artist in (drawing.sites, drawing.hidden) if hasattr(drawing, "hidden") else ():
        artist.set_visible(False)
    seen = colors_at(render(drawing.figure), drawing.ax, xy)
    return np.mean(np.abs(seen - drawing.cells.get_facecolor()[owners, :3]).max(axis=1) < 0.02)


def normal_kl(x, site):
    """KL(x‖site) for rows (μ, σ) that broadcast."""
    (m, s), (mu, sigma) = np.moveaxis(x, -1, 0), np.moveaxis(site, -1, 0)
    return np.log(sigma / s) + (s**2 + (m - mu) ** 2) / (2 * sigma**2) - 0.5


def inside(ax, count, seed=0):
    """Random places within the limits of the axes, away from the frame."""
    low, high = ax.viewLim.get_points()
    return low + np.random.default_rng(seed).uniform(0.02, 0.98, (count, 2)) * (high - low)
