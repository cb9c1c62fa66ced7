"""``dualflat structure`` and ``dualflat experiment``."""

from __future__ import annotations

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import formats
from dualflat.cli.files.output import Output


@click.command(epilog="Example: dualflat structure utterance.wav -o structure.png")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@options.output("csv", figure=True)
@options.measure("bhattacharyya")
@click.option(
    "--states", type=click.IntRange(2), default=25, help="States of the HMM. Default: 25."
)
def structure(file: str, output: Output, measure: str, alpha: float | None, states: int) -> None:
    """Find the invariant structure of the utterance in a WAV file.

    Its edges go to a CSV file, or without -o to standard output. This needs the audio extra.
    """
    import numpy as np

    from dualflat.structures import FEATURES, read_cepstra, sequence_structure

    frames = read_cepstra(file)
    found = sequence_structure(frames, measure, states=states, alpha=alpha)
    names = [name for name in FEATURES for _ in found.pairs[0]]
    ends = np.tile(np.transpose(found.pairs), (len(FEATURES), 1))
    rows = formats.table(["stream", "from", "to", measure], names, ends, found.edges)
    output.write(lambda **look: dualflat.plot.matrix(found, quantity=measure, **look), csv=rows)
    text = f"{len(frames)} frames, {states} states, {len(FEATURES)} streams, {len(names)} edges"
    fields = {"frames": len(frames), "states": states, "measure": measure, "edges": found.edges}
    output.report(text, rows, **fields)


@click.command(epilog="Example: dualflat experiment -o accuracy.pdf -o table.csv")
@click.argument("folder", type=click.Path(exists=True, file_okay=False), required=False)
@options.output("csv", figure=True)
@click.option("--pattern", metavar="REGEX", help="File names, with groups named label and speaker.")
@click.option(
    "--takes", type=click.IntRange(1), default=5, help="Synthetic takes of a word. Default: 5."
)
@click.option(
    "--repeats", type=click.IntRange(0), default=8, help="Draws of speakers for the figure."
)
@options.seed
def experiment(folder: str | None, output: Output, pattern: str | None, **settings: int) -> None:
    """Repeat Qiao and Minematsu's recognition experiment.

    It runs on a synthetic corpus, or on a FOLDER of recordings named LABEL_SPEAKER_TAKE.wav. It
    takes minutes, and needs the audio and sklearn extras.
    """
    found = dualflat.structures.run_experiment(folder, pattern=pattern, **settings)
    names = [found.corpus] * len(found.features), list(found.features)
    rows = formats.table(["corpus", "features", *found.classifiers], *names, found.accuracy)
    output.write(lambda **look: dualflat.plot.accuracy(found, **look), csv=rows)
    output.report(str(found), **found.to_dict())
