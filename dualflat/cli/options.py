"""The options that commands share."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from dualflat.cli.files.output import FIGURES, Output

Command = Callable[..., None]
COORDS = click.Choice(["params", "theta", "eta"])
_INCHES = (1, 50)


@dataclasses.dataclass(frozen=True)
class TableOptions:
    """A file, and how to read points from it."""

    file: str
    columns: str | None
    given: str
    label: str | None
    observations: str | None
    by: str | None
    weight: str | None
    sheet: str | None
    decimal: str | None


def _stacked(*decorators: Any) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


classes = click.option("-k", type=click.IntRange(1), required=True, help="The number of classes.")
seed = click.option("--seed", type=click.IntRange(0), default=0, help="Fixes every random choice.")
kind = click.option(
    "--kind",
    type=click.Choice(["dual", "primal"]),
    default="dual",
    help="Measure D(site‖x), the default, or D(x‖site).",
)
weights = click.option(
    "--weights",
    type=click.Choice(["none", "additive", "both"]),
    default="none",
    callback=lambda context, option, value: None if value == "none" else value,
    help="The weights that generators may carry.",
)


def measure(default: str) -> Callable[[Command], Command]:
    """Add the options that name an f-divergence."""
    about = f"An f-divergence, such as kl, hellinger or renyi. Default: {default}."
    return _stacked(
        click.option("--measure", "-m", metavar="NAME", default=default, help=about),
        click.option("--alpha", type=float, help="The order of a renyi or alpha divergence."),
    )


def _size(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    with suppress(ValueError):
        size = None if text is None else tuple(map(float, re.split("[,x]", text)))
        if size is None or (len(size) == 2 and all(_INCHES[0] <= x <= _INCHES[1] for x in size)):
            return size
    raise click.BadParameter(
        "write it as 3.4,2.8, with sides from {} to {} inches".format(*_INCHES)
    )


def _gathered(kind: Any, arguments: dict[str, Any]) -> Any:
    """A dataclass, from the arguments that are named after its fields. They are taken out."""
    names = {field.name for field in dataclasses.fields(kind)} & set(arguments)
    return kind(**{name: arguments.pop(name) for name in names})


def output(*formats: str, figure: bool = False) -> Callable[[Command], Command]:
    """Add -o, --json and the options that dress a figure, and pass the command its `output`."""
    formats += FIGURES * figure
    about = f"Write .{', .'.join(formats)}. Repeatable."
    paths = [click.option("-o", "--output", "paths", multiple=True, metavar="FILE", help=about)]
    look = [
        click.option("--title", help="The figure's title."),
        click.option("--xlabel", metavar="TEXT", help="The name of its horizontal axis..."),
        click.option("--ylabel", metavar="TEXT", help="...and of its vertical one."),
        click.option("--size", metavar="W,H", callback=_size, help="Its size in inches."),
    ]
    as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

    def add(command: Command) -> Command:
        @functools.wraps(command)
        def run(**rest: Any) -> None:
            chosen = _gathered(Output, rest)
            chosen.check(formats, rest.get("file"))
            command(output=chosen, **rest)

        return _stacked(*paths * bool(formats), *look * figure, as_json)(run)

    return add


def space(required: bool = True) -> Callable[[Command], Command]:
    """Add the options that name a space, and pass the command a `choice`."""
    options = _stacked(
        click.option("--space", "-s", metavar="NAME", help="A family: see `dualflat spaces`."),
        click.option(
            "--potential", metavar="FORMULA", help="Or a convex potential: 'exp(x) + y^2'."
        ),
        click.option(
            "--potential-of",
            type=click.Choice(["theta", "eta"]),
            default="theta",
            help="Whether it is ψ(θ), the default, or φ(η).",
        ),
        click.option("--domain", metavar="RULES", help="The potential's domain: 'x > 0, y < 1'."),
    )

    def add(command: Command) -> Command:
        @functools.wraps(command)
        def run(space: Any, potential: Any, potential_of: str, domain: Any, **rest: Any) -> None:
            from dualflat.cli.catalogue import choose

            wanted = required or space or potential or rest.get("file")
            command(
                choice=choose(space, potential, potential_of, domain) if wanted else None, **rest
            )

        return options(run)

    return add


def points(required: bool = True) -> Callable[[Command], Command]:
    """Add FILE and the options that say how to read it, and pass the command its `data`.

    A command that can do without the file also gets the `choice` of space.
    """
    file = click.argument(
        "file", type=click.Path(exists=True, dir_okay=False, allow_dash=True), required=required
    )
    options = _stacked(
        click.option(
            "--columns", metavar="A,B", help="The coordinates' columns, by name or number."
        ),
        click.option("--given", type=COORDS, default="params", help="What those columns hold."),
        click.option("--label", metavar="COLUMN", help="The column of labels."),
        click.option(
            "--observations", metavar="A,B", help="Fit to the raw data in these columns..."
        ),
        click.option("--by", metavar="A,B", help="...once for each group in these."),
        click.option(
            "--weight", metavar="COLUMN", help="How much each row counts in a fit or cluster."
        ),
        click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
        click.option(
            "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."
        ),
    )

    def add(command: Command) -> Command:
        @functools.wraps(command)
        def run(choice: Any, **rest: Any) -> None:
            from dualflat.cli.dataset import load

            table = _gathered(TableOptions, rest)
            rest |= {} if required else {"choice": choice}
            if table.file is None:
                return command(data=None, **rest)
            data = load(table, choice, [rest.get("additive"), rest.get("multiplicative")])
            with data.located():
                return command(data=data, **rest)

        return file(space(required)(options(run)))

    return add
