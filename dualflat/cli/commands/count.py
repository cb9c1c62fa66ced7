"""``dualflat count``."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, TYPE_CHECKING, Any

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import formats
from dualflat.cli.files.output import Output, counted

if TYPE_CHECKING:
    from dualflat.cli.dataset import Dataset
    from dualflat.enumeration import Partitions

_MOST_DRAWN = 24
_DOUBTFUL = {"undecided": "Undecided without weights", "need-weights": "Proved to need weights"}
_GENERATORS = {None: "no weights", "additive": "additive weights", "both": "both kinds of weight"}


@click.command(epilog="Example: dualflat count vowels.csv --space normal -k 3 --weights additive")
@options.output("csv", figure=True)
@options.points()
@options.classes
@options.weights
@click.option(
    "--list",
    "listed",
    type=click.Choice(["proved", *_DOUBTFUL]),
    help="Which partitions to list. By default a file gets the proved ones.",
)
@click.option("--estimate", is_flag=True, help="Only estimate the count, quickly.")
@click.option("--scheduler", metavar="ADDRESS", help="Count on the Dask cluster at this address.")
@options.seed
def count(
    data: Dataset,
    output: Output,
    k: int,
    weights: str | None,
    listed: str | None,
    estimate: bool,
    scheduler: str | None,
    seed: int,
) -> None:
    """Count the Voronoi partitions of the rows of FILE into k classes.

    "low" of them are proved to exist, and "high" are not ruled out. A CSV file lists the proved
    ones, and a figure shows the first few with their diagrams. --list chooses others: those that
    are undecided without weights, or those that are proved to need weights.
    """
    fields: dict[str, Any] = data.describe() | {"k": k, "weights": weights}
    if listed == "undecided" and weights:
        raise click.UsageError("With weights every partition is decided: leave out --weights.")
    if listed and estimate:
        raise click.UsageError("A list is never estimated: leave out --estimate or --list.")
    with _executor(scheduler) as executor:
        found = dualflat.partitions(data.points, k, weights, executor=executor)
        if estimate:
            guess = found.estimate(seed=seed)
            fields |= {"estimate": guess.value, "error": guess.error}
            fields["weights"] = weights or "additive"
            text = f"An estimated {guess.value:.4g} ± {guess.error:.2g} (one standard error)"
            text += " partitions"
        else:
            low, high = (total := found.count()).low, total.high
            fields |= {"low": low, "high": high}
            text = "Exactly" if low == high else f"At least {low} and at most"
            text += f" {counted(high, 'partition')}"
        text += f" into {counted(k, 'class', 'classes')}, with {_GENERATORS[fields['weights']]}"
        rows = None
        if listed in _DOUBTFUL:
            found, rows, note = _doubtful(found, listed, executor)
            text += f"\n{note}"

        def listing(stream: IO[bytes], kind: str) -> None:
            formats.table(data.labels or [f"point_{name}" for name in data.names()])(stream, kind)
            for block in found.blocks() if rows is None else [rows]:
                formats.write_rows(stream, block)

        def draw(ax: Any, title: str | None) -> Any:
            first = None if rows is None else rows[:_MOST_DRAWN]
            if rows is not None and title is None:
                some = f"the first {_MOST_DRAWN} of " * (len(rows) > _MOST_DRAWN)
                title = f"{_DOUBTFUL[str(listed)]}: {some}{counted(len(rows), 'partition')}"
            return data.named(dualflat.plot.partitions(found, ax, rows=first, title=title))

        output.write(draw if rows is None or len(rows) else None, csv=listing)
        text = f"{data.heading()}\n{text}"
        if listed and output.as_json:
            fields["partitions"] = found.labels() if rows is None else rows
        elif listed and not output.paths:
            click.echo(text, err=True)
        output.report(text, listing if listed else None, **fields)


def _doubtful(found: Partitions, listed: str, executor: Any) -> tuple[Partitions, Any, str]:
    """The partitions with weights, those of their rows that are to be listed, and a sentence."""
    plain, weighted = (
        found
        if weights == found.weights
        else dualflat.partitions(found.points, found.k, weights, executor=executor)
        for weights in (None, found.weights or "additive")
    )
    undecided = plain.undecided()
    if listed == "undecided":
        return weighted, undecided, f"{_DOUBTFUL[listed]}: {len(undecided)}"
    known, rows = {row.tobytes() for row in chain(plain, undecided)}, weighted.labels()
    rows = rows[[row.tobytes() not in known for row in rows]]
    more = f". Another {len(undecided)} may: see --list undecided" if len(undecided) else ""
    return weighted, rows, f"{_DOUBTFUL[listed]}: {len(rows)}{more}"


@contextmanager
def _executor(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    from dualflat.runtime.errors import import_extra

    with import_extra("distributed", "dask").Client(address, timeout=10) as client:
        yield client.get_executor(pure=False)
