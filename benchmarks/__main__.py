"""Run the benchmarks and print a Markdown table: ``python -m benchmarks [WORD...]``."""

import compileall
import importlib
import json
import multiprocessing
import os
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks import jobs
from benchmarks.harness import JOBS, measure

HEADER = """\
| Job | Size | First call | Later calls | Peak MB | Peer: time, ratio | Target | Remark |
|---|--:|--:|--:|--:|---|---|---|"""


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


def ratio(value):
    return f"{value:,.0f}×" if value >= 100 else f"{value:.3g}×"


def line(row):
    cells = [""] * 5
    if "seconds" in row:
        ratios = {name: peer / row["seconds"] for name, peer in row["peers"].items()}
        peers = [
            f"{name}: {duration(row['peers'][name])}, {ratio(ratios[name])}" for name in ratios
        ]
        verdict = ""
        if row["target"] and ratios:
            met = next(iter(ratios.values())) >= row["target"]
            verdict = f"{ratio(row['target'])} {'met' if met else '**missed**'}"
        times = duration(row["first"]), duration(row["seconds"])
        cells = [*times, f"{row['megabytes']:.0f}", "; ".join(peers), verdict]
    size = f"{row['size']:,}" if isinstance(row["size"], int) else str(row["size"])
    return "| " + " | ".join([row["job"], size, *cells, row["remark"] or ""]) + " |"


@click.command()
@click.argument("words", nargs=-1)
@click.option("--area", "areas", multiple=True, help="Only this module of benchmarks/jobs.")
@click.option("--targets", is_flag=True, help="Only the sizes that have a speed target.")
@click.option("--data", type=click.Path(exists=True, file_okay=False), help="Folder of real data.")
@click.option("--json", "log", type=click.File("a"), help="Also append the rows to this file.")
def main(words, areas, targets, data, log):
    """Time every job whose name holds one of WORDS, or all of them."""
    # As pip does, so that first calls and commands are timed as users meet them.
    compileall.compile_dir(Path(__file__).parents[1] / "dualflat", quiet=1)
    if data:
        os.environ["DUALFLAT_DATA"] = data
    for area in areas or [module.name for module in pkgutil.iter_modules(jobs.__path__)]:
        module = importlib.import_module(f"benchmarks.jobs.{area}")
        print(f"\n### {area.capitalize()}\n\n{HEADER}", flush=True)
        for index, size in chosen(module, words, targets):
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
                row = process.submit(run, index, size).result()
            print(line(row), flush=True)
            if log:
                print(json.dumps(row | {"area": area}), file=log, flush=True)


def chosen(module, words, targets):
    for index, job in enumerate(JOBS):
        named = not words or any(word.lower() in job.name.lower() for word in words)
        if named and job.area == module.__name__:
            for size in job.sizes:
                if not targets or (job.target and job.at in (None, size)):
                    yield index, size


def run(index, size):
    try:
        return measure(JOBS[index], size)
    except Exception as error:  # One broken job should not cost the rest of a long run.
        return {"job": JOBS[index].name, "size": size, "remark": f"**failed**: {error!r}"}


if __name__ == "__main__":
    main()
