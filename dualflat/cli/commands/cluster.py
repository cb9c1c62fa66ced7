"""``dualflat cluster``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import formats
from dualflat.cli.files.output import Output

if TYPE_CHECKING:
    from dualflat.cli.dataset import Dataset


@click.command(
    epilog="Example: dualflat cluster vowels.csv --space normal -k 3 -o out.csv -o out.png"
)
@options.output("csv", figure=True)
@options.points()
@options.classes
@click.option(
    "--objective",
    type=click.Choice(["sum", "pairs"]),
    default="sum",
    help="Sum the divergences from the centroids, the default, or over all pairs in a cluster.",
)
@options.kind
@click.option("--time-limit", type=float, default=60.0, help="Seconds for the proof. Default: 60.")
@click.option("--kmeans", is_flag=True, help="Only run k-means, which proves nothing.")
@options.seed
def cluster(
    data: Dataset,
    output: Output,
    k: int,
    time_limit: float,
    kmeans: bool,
    seed: int,
    **settings: Any,
) -> None:
    """Cluster the rows of FILE, and prove the result optimal if time allows.

    It prints the cost and its gap to a lower bound; Ctrl-C keeps the best so far. A CSV file holds
    the rows with their clusters, and a figure the clusters with their diagram. With neither, the
    rows go to standard output.
    """
    settings["weights"] = data.weights("weight", click.get_current_context().params["weight"])
    if kmeans:
        found = dualflat.kmeans(data.points, k, seed, **settings)
    else:
        found = dualflat.optimal_clustering(data.points, k, time_limit=time_limit, **settings)

    def draw(**look: Any) -> Any:
        return data.named(dualflat.plot.clusters(found, labels=data.labels, **look))

    header, given = data.as_table()
    rows = formats.table([*header, "cluster"], *given, found.labels)
    output.write(draw, csv=rows)
    text = f"{data.heading()}\n{found}"
    if not (output.paths or output.as_json):
        click.echo(text, err=True)
    output.report(text, rows, **data.describe() | found.to_dict())
