"""``dualflat bound``."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import formats
from dualflat.cli.files.output import Output

if TYPE_CHECKING:
    from dualflat.cli.catalogue import Choice
    from dualflat.cli.dataset import Dataset
    from dualflat.enumeration.bound import BoundTable

_MOST_SIZES = 1000
_RANGE = re.compile(r"(\d{1,9})(?:(?:\.\.|[-:])(\d{1,9})(?::([1-9]\d*))?)?")


def _sizes(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    sizes: list[int] = []
    for part in text.split(","):
        if not (match := _RANGE.fullmatch(part.strip())):
            raise click.BadParameter("write it as 4..12, 10..60:10 or 5,10,20")
        first, last, step = match.groups()
        sizes += range(int(first), int(last or first) + 1, int(step or 1))[: _MOST_SIZES + 1]
    if not 0 < len(sizes) <= _MOST_SIZES:
        raise click.BadParameter(f"it must name from 1 to {_MOST_SIZES} sizes")
    return sizes


@click.command(
    epilog="Example: dualflat bound --space normal -k 3 -n 4..12 -o bound.pdf -o bound.csv"
)
@options.output("csv", figure=True)
@options.points(required=False)
@options.classes
@click.option("-n", "sizes", default="4..10", callback=_sizes, help="Sizes: 4..10 or 5,10,20.")
@options.weights
@click.option(
    "--points",
    "layout",
    type=click.Choice(["random", "convex", "grid"]),
    default="random",
    help="How to place the points if there is no FILE.",
)
@click.option("--time-limit", type=float, default=5.0, help="Seconds for one count. Default: 5.")
@options.seed
def bound(
    data: Dataset | None,
    choice: Choice | None,
    output: Output,
    k: int,
    sizes: list[int],
    weights: str | None,
    layout: str,
    time_limit: float,
    seed: int,
) -> None:
    """Check the O(n^((d+1)k)) bound against exact counts.

    With a FILE it takes the first n rows. A family's size follows its name, as in euclidean:3.
    """
    if choice is None:
        raise click.UsageError("Give --space or --potential.")
    space, points = (choice.space, layout) if data is None else (data.points.space, data.points)
    table = dualflat.check_bound(
        space, k, sizes, weights, points=points, seed=seed, time_limit=time_limit
    )
    setting = {"space": repr(space), "d": space.dim, "k": k, "weights": weights}
    slopes = {f"slope_{column}": slope for column, slope in table.slopes.items()}
    records = [row | setting | {"weights": weights or "none"} | slopes for row in table.records()]
    columns = [["" if row[key] is None else str(row[key]) for row in records] for key in records[0]]
    output.write(
        lambda **look: dualflat.plot.bound(table, **look),
        csv=formats.table(list(records[0]), *columns),
    )
    lines = [str(table), _exponent(table)]
    if any(path.lower().endswith(".csv") for path in output.paths):
        pairs = [f"{b} is {a}" for a, b in table.headings.items() if a != b.lower()]
        lines.append(f"In the CSV file, {', '.join(pairs)}.")
    output.report("\n".join(lines), **table.to_dict(), **setting)


def _exponent(table: BoundTable) -> str:
    """A sentence that sets the growth of the count beside the bound's."""
    headings, slopes = table.headings, table.slopes
    text = f"Theorem 5 allows growth as {headings['theorem5']}"
    text += f", and the sharper bound as {headings['sharper']}."
    for column in ("voronoi", "partitions"):
        if (slope := slopes[column]) is not None:
            first, *_, last = table.series(column)[0]
            text += f" The {headings[column]} count grows as n^{slope:.2f}"
            return f"{text} from n = {first:.0f} to {last:.0f}: a fit, which small n can distort."
    return text
