"""The ``dualflat`` command. Its modules import the mathematics only once a command runs."""

from __future__ import annotations

import atexit
import gc
from typing import Any

import click

from dualflat.cli.commands.bound import bound
from dualflat.cli.commands.cluster import cluster
from dualflat.cli.commands.count import count
from dualflat.cli.commands.demo import demo
from dualflat.cli.commands.distributions import divergence, fit, spaces
from dualflat.cli.commands.speech import experiment, structure
from dualflat.cli.commands.voronoi import explore, voronoi

# What bad input, a missing extra or a job out of reach raises. Anything else is a bug.
_EXPECTED = (ValueError, OSError, MemoryError, ArithmeticError, ModuleNotFoundError)


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # A command owns its process. Searching the big libraries for garbage, as they load and
        # again at exit, would take a sixth of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when a reader such as `head` has had enough.
        except _EXPECTED as error:
            bare = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
            raise click.ClickException(str(error) or bare) from error


@click.group(
    cls=_Commands,
    commands=[
        bound,
        cluster,
        count,
        demo,
        divergence,
        experiment,
        explore,
        fit,
        spaces,
        structure,
        voronoi,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: dualflat voronoi vowels.csv --space normal -o diagram.png",
)
@click.version_option(package_name="dualflat")
def main() -> None:
    """Voronoi diagrams, partitions and clustering by divergence."""
