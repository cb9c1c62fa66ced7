"""``dualflat spaces``, ``dualflat fit`` and ``dualflat divergence``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import output

if TYPE_CHECKING:
    from dualflat.cli.catalogue import Choice
    from dualflat.cli.dataset import Dataset

# Their matrix takes 3.2 GB.
_MOST_ROWS = 20_000


@click.command(epilog="Example: dualflat spaces gamma")
@click.argument("name", required=False)
@options.space(required=False)
@options.as_json
def spaces(name: str | None, choice: Choice | None, as_json: bool) -> None:
    """List the families with their potentials, or print all the formulas of one space."""
    from dualflat.cli import catalogue
    from dualflat.spaces.display import formulas

    if name is not None:
        choice = catalogue.choose(name, None, "theta", None)
    if choice is not None:
        rows = {title: str(formula) for title, formula in formulas(choice.space).items()}
        text = "\n".join([repr(choice.space), *(f"  {a:<12}{b}" for a, b in rows.items())])
        return output.report(as_json, text, space=repr(choice.space), formulas=rows)

    entries = [
        {"name": name, "usage": catalogue.usage(name), "example": repr(space)}
        | {"params": space.names(), "psi": str(space.psi), "phi": str(space.phi)}
        for name, space in catalogue.examples().items()
    ]
    line = "{usage}\n  {example}, with parameters {names}\n  ψ = {psi}\n  φ = {phi}\n"
    text = "\n".join(line.format(**entry, names=", ".join(entry["params"])) for entry in entries)
    return output.report(
        as_json, text + "\nJoin families with *, as in poisson*normal.", spaces=entries
    )


@click.command(epilog="Example: dualflat fit tokens.csv -s normal --observations f2 --by vowel")
@options.outputs("csv")
@options.points()
@options.as_json
def fit(data: Dataset, outputs: tuple[str, ...], as_json: bool) -> None:
    """Fit a distribution to each group of raw observations in FILE."""
    if data.columns is not None:
        raise click.UsageError("Name the raw data's columns with --observations.")
    header, fits = data.as_table()
    rows = output.table(header, *fits)
    output.write_outputs(outputs, csv=rows)
    fields = data.describe() | {"labels": data.labels, "params": data.points.params}
    output.report(as_json, data.heading(), None if outputs else rows, **fields)


@click.command(
    epilog="Example: dualflat divergence vowels.csv -s normal -m hellinger -o matrix.png"
)
@options.outputs("csv", *output.FIGURES)
@options.points()
@options.measure("kl")
@options.look
@options.as_json
def divergence(
    data: Dataset,
    outputs: tuple[str, ...],
    measure: str,
    alpha: float | None,
    look: output.Look,
    as_json: bool,
) -> None:
    """Write the matrix of divergences from each row of FILE to each other.

    Without -o it goes to standard output.
    """
    if len(data.points) > _MOST_ROWS:
        raise data.table.fault(
            f"a matrix of {len(data.points)} rows is past the limit of {_MOST_ROWS}"
        )
    matrix, names = dualflat.pairwise(data.points, data.points, measure, alpha=alpha), data.names()
    rows = output.table([measure, *names], names, matrix)

    def draw() -> Any:
        quantity = f"{'KL' if measure == 'kl' else measure.replace('_', ' ')} (row ‖ column)"
        return dualflat.plot.matrix(
            matrix, "offscreen", labels=data.labels, quantity=quantity, title=look.title
        )

    output.write_outputs(outputs, csv=rows, figure=output.figure(draw, look))
    fields = data.describe() | {"measure": measure, "labels": data.labels, "matrix": matrix}
    output.report(as_json, data.heading(), None if outputs else rows, **fields)
