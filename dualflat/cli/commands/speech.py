"""``dualflat structure`` and ``dualflat experiment``."""

from __future__ import annotations

import click

import dualflat
from dualflat.cli import options
from dualflat.cli.files import output


@click.command(epilog="Example: dualflat structure utterance.wav -o structure.png")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@options.outputs("csv", *output.FIGURES)
@options.measure("bhattacharyya")
@click.option(
    "--states", type=click.IntRange(2), default=25, help="States of the HMM. Default: 25."
)
@options.as_json
def structure(
    file: str,
    outputs: tuple[str, ...],
    measure: str,
    alpha: float | None,
    states: int,
    as_json: bool,
) -> None:
    """Find the invariant structure of the utterance in a WAV file.

    Its edges go to a CSV file, or without -o to standard output. This needs the audio extra.
    """
    import numpy as np

    from dualflat.structures import FEATURES, read_cepstra, sequence_structure

    frames = read_cepstra(file)
    found = sequence_structure(frames, measure, states=states, alpha=alpha)
    names = [name for name in FEATURES for _ in found.pairs[0]]
    ends = np.tile(np.transpose(found.pairs), (len(FEATURES), 1))
    rows = output.table(["stream", "from", "to", measure], names, ends, found.edges)
    output.write_outputs(
        outputs,
        csv=rows,
        figure=output.figure(lambda: dualflat.plot.matrix(found, "offscreen", quantity=measure)),
    )
    text = f"{len(frames)} frames, {states} states, {len(FEATURES)} streams, {len(names)} edges"
    fields = {"frames": len(frames), "states": states, "measure": measure, "edges": found.edges}
    output.report(as_json, text, None if outputs else rows, **fields)


@click.command(epilog="Example: dualflat experiment -o accuracy.pdf -o table.csv")
@click.argument("folder", type=click.Path(exists=True, file_okay=False), required=False)
@options.outputs("csv", *output.FIGURES)
@click.option("--pattern", metavar="REGEX", help="File names, with groups named label and speaker.")
@click.option(
    "--takes", type=click.IntRange(1), default=5, help="Synthetic takes of a word. Default: 5."
)
@click.option(
    "--repeats", type=click.IntRange(0), default=8, help="Draws of speakers for the figure."
)
@options.seed
@options.as_json
def experiment(
    folder: str | None,
    outputs: tuple[str, ...],
    pattern: str | None,
    as_json: bool,
    **settings: int,
) -> None:
    """Repeat Qiao and Minematsu's recognition experiment.

    It runs on a synthetic corpus, or on a FOLDER of recordings named LABEL_SPEAKER_TAKE.wav. It
    takes minutes, and needs the audio and sklearn extras.
    """
    found = dualflat.structures.run_experiment(folder, pattern=pattern, **settings)
    names = [found.corpus] * len(found.features), list(found.features)
    output.write_outputs(
        outputs,
        csv=output.table(["corpus", "features", *found.classifiers], *names, found.accuracy),
        figure=output.figure(lambda: dualflat.plot.accuracy(found, "offscreen")),
    )
    output.report(as_json, str(found), **found.to_dict())
