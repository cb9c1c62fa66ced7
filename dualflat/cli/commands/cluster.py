"""``dualflat cluster``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import output

if TYPE_CHECKING:
    from dualflat.cli.dataset import Dataset


@click.command(
    epilog="Example: dualflat cluster vowels.csv --space normal -k 3 -o out.csv -o out.png"
)
@options.outputs("csv", *output.FIGURES)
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
@options.look
@options.seed
@options.as_json
def cluster(
    data: Dataset,
    outputs: tuple[str, ...],
    k: int,
    time_limit: float,
    kmeans: bool,
    look: output.Look,
    seed: int,
    as_json: bool,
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

    def draw() -> Any:
        drawing = dualflat.plot.clusters(found, "offscreen", labels=data.labels, title=look.title)
        return data.named(drawing)

    header, given = data.as_table()
    rows = output.table([*header, "cluster"], *given, found.labels)
    output.write_outputs(outputs, csv=rows, figure=output.figure(draw, look))
    text = f"{data.heading()}\n{found}"
    if not (outputs or as_json):
        click.echo(text, err=True)
    output.report(as_json, text, None if outputs else rows, **data.describe() | found.to_dict())
