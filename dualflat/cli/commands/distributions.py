"""``dualflat spaces``, ``dualflat fit`` and ``dualflat divergence``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import formats
from dualflat.cli.files.output import Output

if TYPE_CHECKING:
    from dualflat.cli.catalogue import Choice
    from dualflat.cli.dataset import Dataset

# Their matrix takes 3.2 GB.
_MOST_ROWS = 20_000


@click.command(epilog="Example: dualflat spaces gamma")
@click.argument("name", required=False)
@options.output()
@options.space(required=False)
def spaces(name: str | None, choice: Choice | None, output: Output) -> None:
    """List the families with their potentials, or print all the formulas of one space."""
    from dualflat.cli import catalogue
    from dualflat.spaces.display import formulas, note

    if name is not None:
        choice = catalogue.choose(name, None, "theta", None)
    if choice is not None:
        found = formulas(choice.space)
        lines = [f"  {title:<12}{formula}{note(formula)}" for title, formula in found.items()]
        return output.report(
            "\n".join([repr(choice.space), *lines]),
            space=repr(choice.space),
            formulas={title: str(formula) for title, formula in found.items()},
            numerical=[title for title, formula in found.items() if note(formula)],
        )

    entries, text = [], ""
    for name, space in catalogue.examples().items():
        entry = {"name": name, "usage": catalogue.usage(name), "example": repr(space)}
        entries.append(
            entry | {"params": space.names(), "psi": str(space.psi), "phi": str(space.phi)}
        )
        text += f"{entry['usage']}\n  {space!r}, with parameters {', '.join(space.names())}\n"
        text += f"  ψ = {space.psi}\n  φ = {space.phi}{note(space.phi)}\n\n"
    return output.report(text + "Join families with *, as in poisson*normal.", spaces=entries)


@click.command(epilog="Example: dualflat fit tokens.csv -s normal --observations f2 --by vowel")
@options.output("csv")
@options.points()
def fit(data: Dataset, output: Output) -> None:
    """Fit a distribution to each group of raw observations in FILE."""
    if data.columns is not None:
        raise click.UsageError("Name the raw data's columns with --observations.")
    header, fits = data.as_table()
    rows = formats.table(header, *fits)
    output.write(csv=rows)
    fields = data.describe() | {"labels": data.labels, "params": data.points.params}
    output.report(data.heading(), rows, **fields)


@click.command(
    epilog="Example: dualflat divergence vowels.csv -s normal -m hellinger -o matrix.png"
)
@options.output("csv", figure=True)
@options.points()
@options.measure("kl")
def divergence(data: Dataset, output: Output, measure: str, alpha: float | None) -> None:
    """Write the matrix of divergences from each row of FILE to each other.

    Without -o it goes to standard output.
    """
    if len(data.points) > _MOST_ROWS:
        raise data.table.fault(
            f"a matrix of {len(data.points)} rows is past the limit of {_MOST_ROWS}"
        )
    matrix, names = dualflat.pairwise(data.points, data.points, measure, alpha=alpha), data.names()
    rows = formats.table([measure, *names], names, matrix)

    def draw(**look: Any) -> Any:
        quantity = f"{'KL' if measure == 'kl' else measure.replace('_', ' ')} (row ‖ column)"
        return dualflat.plot.matrix(matrix, labels=data.labels, quantity=quantity, **look)

    output.write(draw, csv=rows)
    fields = data.describe() | {"measure": measure, "labels": data.labels, "matrix": matrix}
    output.report(data.heading(), rows, **fields)
