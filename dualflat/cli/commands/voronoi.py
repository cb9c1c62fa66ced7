"""``dualflat voronoi`` and ``dualflat explore``."""

from __future__ import annotations

from typing import IO, TYPE_CHECKING, Any

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import formats
from dualflat.cli.files.output import Output, counted

if TYPE_CHECKING:
    from dualflat.cli.catalogue import Choice
    from dualflat.cli.dataset import Dataset

additive = click.option("--additive", metavar="COLUMN", help="The column of additive weights.")
multiplicative = click.option(
    "--multiplicative", metavar="COLUMN", help="The column of multiplicative weights."
)


def _window(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else tuple(float(part) for part in text.split(","))
    except ValueError:
        raise click.BadParameter("write it as X0,Y0,X1,Y1, or X0,X1 on a line") from None


@click.command(epilog="Example: dualflat voronoi vowels.csv --space normal -o diagram.png")
@options.output("geojson", "csv", figure=True)
@options.points()
@options.kind
@additive
@multiplicative
@click.option("--coords", type=options.COORDS, multiple=True, help="Draw in these. Repeatable.")
@click.option("--window", metavar="X0,Y0,X1,Y1", callback=_window, help="The part to draw.")
def voronoi(
    data: Dataset, output: Output, coords: tuple[str, ...], window: Any, **settings: Any
) -> None:
    """Build the Voronoi diagram of the rows of FILE.

    It goes to a figure, its cells to GeoJSON, and its pairs of neighbours to CSV.
    """
    diagram = dualflat.voronoi(data.points, **_weights(data, **settings))
    coords, labels, names = coords or ("params",), data.labels, data.names()

    def draw(**look: Any) -> Any:
        drawing = dualflat.plot.diagram(
            diagram, coords=coords, window=window, labels=labels, **look
        )
        return data.named(drawing, coords)

    def cells(stream: IO[bytes], _: str) -> None:
        features = [
            {
                "type": "Feature",
                "properties": {"site": i, "label": names[i]},
                "geometry": cell.__geo_interface__,
            }
            for i, cell in enumerate(diagram.cells(window, coords[0]))
        ]
        stream.write(formats.to_json({"type": "FeatureCollection", "features": features}).encode())

    pairs, hidden, vertices = diagram.neighbors, diagram.hidden, diagram.vertices

    def neighbors(stream: IO[bytes], kind: str) -> None:
        ends = ([names[site] for site in side] for side in pairs.T.tolist())
        header = ["site", "neighbor", "site_label", "neighbor_label"]
        formats.table(header, pairs, *ends)(stream, kind)

    output.write(draw, geojson=cells, csv=neighbors)
    cell_count = len(names) - len(hidden)
    text = f"{data.heading()}\n{counted(cell_count, 'cell')}, {counted(len(pairs), 'pair')}"
    text += f" of neighbours, {counted(len(vertices), 'vertex', 'vertices')}"
    if len(hidden):
        text += f"\n{len(hidden)} without a cell: {', '.join(repr(names[i]) for i in hidden[:20])}"
    output.report(
        text,
        **data.describe(),
        kind=diagram.kind,
        labels=data.labels,
        sites=data.points.params,
        cells=cell_count,
        hidden=hidden,
        neighbors=pairs,
        vertices=vertices.params,
    )


@click.command(epilog="Example: dualflat explore --space categorical")
@options.output()
@options.points(required=False)
@options.kind
@additive
@multiplicative
def explore(data: Dataset | None, choice: Choice | None, output: Output, **settings: Any) -> None:
    """Open a window in which to add, drag and weight sites.

    It starts from the rows of FILE, if given, and prints the sites when it closes.
    """
    if data is None:
        start = (choice.sized(2, lambda space: space.dim) or choice.space) if choice else None
        explorer = dualflat.plot.explore(start, kind=settings["kind"])
    else:
        explorer = dualflat.plot.explore(data.points, **_weights(data, **settings))
    try:
        explorer.run()
    except RuntimeError as error:  # There is no screen.
        raise click.ClickException(str(error)) from None
    sites = explorer.diagram.sites
    output.report(repr(sites), space=repr(sites.space), sites=sites.params)


def _weights(data: Dataset, kind: str, **chosen: str | None) -> dict[str, Any]:
    weights = {role: data.weights(role, column) for role, column in chosen.items()}
    plain = data.table.find("weight", "weights", unit=False)
    # Naming the columns says that the others are not wanted.
    unclear = (
        data.columns and plain is not None and not click.get_current_context().params["columns"]
    )
    if unclear and all(values is None for values in weights.values()):
        ways = "Name it with --additive or --multiplicative, or leave it out with --columns"
        raise data.table.fault(f"these weights could be of either kind. {ways}", column=plain)
    return {"kind": kind, **weights}
