"""``dualflat demo``."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files.output import Output

_MU = [-3.1, 0.2, 2.9, -1.4, 1.6, -2.6, 3.4, 0.5, -0.7, 2.0, -3.8, 1.1]
_SIGMA = [0.6, 1.0, 0.8, 2.1, 2.6, 1.4, 1.9, 0.4, 3.2, 1.5, 2.8, 1.9]
_SIZES, _K = range(4, 11), 3


@click.command(epilog="Example: dualflat demo -o demo.pdf")
@options.output(figure=True)
def demo(output: Output) -> None:
    """Draw a diagram of normal distributions, and count their partitions.

    The picture goes to dualflat-demo.png unless -o says otherwise.
    """
    paths = [str(Path(path).absolute()) for path in output.paths or ["dualflat-demo.png"]]
    sites = dualflat.Normal()(mu=_MU, sigma=_SIGMA)
    title = output.title or "Normal distributions, each with those nearest to it"
    draw = partial(dualflat.plot.diagram, dualflat.voronoi(sites), coords=["params", "eta"])
    replace(output, paths=paths, title=title).write(draw)

    exponent, rows = (sites.space.dim + 1) * _K, []
    lines = [f"Voronoi partitions of the first n of them into k = {_K} classes:", ""]
    lines.append(f"{'n':>4}{'partitions':>12}{f'n^((d+1)k) = n^{exponent}':>22}")
    for n in _SIZES:
        found = dualflat.partitions(sites[:n], _K).count()
        rows.append({"n": n, "low": found.low, "high": found.high, "bound": n**exponent})
        lines.append(f"{n:>4}{found!s:>12}{n**exponent:>22,}")
    lines += ["", f"The diagram of all {len(sites)} is in {', '.join(paths)}"]
    output.report("\n".join(lines), k=_K, counts=rows, pictures=paths)
