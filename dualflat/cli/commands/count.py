"""``dualflat count``."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import formats
from dualflat.cli.files.output import Output

if TYPE_CHECKING:
    from dualflat.cli.dataset import Dataset

_GENERATORS = {None: "no weights", "additive": "additive weights", "both": "both kinds of weight"}


@click.command(epilog="Example: dualflat count vowels.csv --space normal -k 3 --weights additive")
@options.output("csv", figure=True)
@options.points()
@options.classes
@options.weights
@click.option("--estimate", is_flag=True, help="Only estimate the count, quickly.")
@click.option("--scheduler", metavar="ADDRESS", help="Count on the Dask cluster at this address.")
@options.seed
def count(
    data: Dataset,
    output: Output,
    k: int,
    weights: str | None,
    estimate: bool,
    scheduler: str | None,
    seed: int,
) -> None:
    """Count the Voronoi partitions of the rows of FILE into k classes.

    "low" of them are proved to exist, and "high" are not ruled out. A CSV file lists the proved
    ones, and a figure shows the first few with their diagrams.
    """
    fields: dict[str, Any] = data.describe() | {"k": k, "weights": weights}
    with _executor(scheduler) as executor:
        found = dualflat.partitions(data.points, k, weights, executor=executor)
        if estimate:
            guess = found.estimate(seed=seed)
            fields |= {"estimate": guess.value, "error": guess.error}
            fields["weights"] = weights or "additive"
            text = f"An estimated {guess.value:.4g} ± {guess.error:.2g} (one standard error)"
        else:
            low, high = (total := found.count()).low, total.high
            fields |= {"low": low, "high": high}
            text = f"Exactly {low}" if low == high else f"At least {low} and at most {high}"

        def listing(stream: IO[bytes], kind: str) -> None:
            formats.table(data.names())(stream, kind)
            for block in found.blocks():
                formats.write_rows(stream, block)

        output.write(
            lambda **look: data.named(dualflat.plot.partitions(found, **look)), csv=listing
        )
    text += f" partitions into {k} class{'es' * (k > 1)}, with {_GENERATORS[fields['weights']]}"
    output.report(f"{data.heading()}\n{text}", **fields)


@contextmanager
def _executor(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    from dualflat.runtime.errors import import_extra

    with import_extra("distributed", "dask").Client(address, timeout=10) as client:
        yield client.get_executor(pure=False)
