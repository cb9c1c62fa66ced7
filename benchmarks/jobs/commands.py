"""First contact, and each command from the start of its process to its end."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import job, peer
from benchmarks.jobs.spaces import normals

FOLDER = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, FOLDER)

FIND = (
    "import chardet, clevercsv; data = open('in.csv', 'rb').read(); "
    "found = chardet.detect(data, max_bytes=len(data))['encoding']; "
    "clevercsv.Detector().detect(data[:8192].decode(found)); "
)


def python(*arguments, cold=False):
    """A run of Python. A cold one has neither compiled kernels nor Matplotlib's list of fonts."""

    def run():
        names = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR") if cold else ()
        env = os.environ | {name: tempfile.mkdtemp(dir=FOLDER) for name in names}
        subprocess.run(
            [sys.executable, *arguments], cwd=FOLDER, env=env, capture_output=True, check=True
        )

    return run


def command(line, **options):
    return python("-m", "dualflat", *line.split(), **options)


def on_table(line, n, script=None, **options):
    """A command on n normals, and perhaps a `script` that does its work on the same table."""
    np.savetxt(FOLDER / "in.csv", normals(n), "%.6f", ",", header="mu,sigma", comments="")
    ours = {"dualflat": command(line.replace(" ", " in.csv -s normal ", 1), **options)}
    read = "import numpy as np; m, s = np.loadtxt('in.csv', delimiter=',', skiprows=1).T; "
    scripts = {"a NumPy script": read, "with encoding and dialect found": FIND + read}
    return ours | {name: python("-c", start + script) for name, start in scripts.items() if script}


def record(path, samples):
    peer("soundfile").write(path, samples, 16_000)


@job("import dualflat", ("",), target=0.5)
def _(_):
    return {
        "dualflat": python("-c", "import dualflat"),
        "import numpy": python("-c", "import numpy"),
    }


@job("dualflat --help", ("",), target=0.5)
def _(_):
    return {"dualflat": command("--help"), "import numpy": python("-c", "import numpy")}


@job("dualflat demo, empty caches", ("",))
def _(_):
    return {"dualflat": command("demo", cold=True)}


@job("dualflat spaces", ("",))
def _(_):
    return {"dualflat": command("spaces")}


@job("dualflat spaces NAME", ("gamma", "dirichlet:10", "dirichlet:100"))
def _(name):
    return {"dualflat": command(f"spaces {name}")}


@job("dualflat bound", ("4..8", "10..20:5", "100..200:50"))
def _(sizes):
    return {"dualflat": command(f"bound -s normal -k 3 -n {sizes} --time-limit 1")}


@job("dualflat fit", (20, 100_000, 1_000_000))
def _(n):
    return on_table("fit --observations mu", n, "print(m.mean(), m.std())")


def by_group(n, name, save, read):
    """A fit to each group of a table with gaps, which pandas saves and reads in the given ways."""
    table = peer("pandas").DataFrame(normals(n), columns=["f1", "f2"]).round(4)
    table["group"] = np.resize(["Männer", "Frauen", "Kinder"], n)
    table.loc[::50, "f2"] = None
    save(table, FOLDER / name)
    script = f"import pandas; print(pandas.{read}.groupby('group').f2.agg(['mean', 'std']))"
    ours = command(f"fit {name} -s normal --observations f2 --by group")
    return {"dualflat": ours, "a pandas script": python("-c", script)}


@job("dualflat fit by group, Windows text with decimal commas", (20, 100_000, 1_000_000))
def _(n):
    form = {"sep": ";", "decimal": ",", "encoding": "cp1252"}
    read = f"read_csv('in.csv', **{form})"
    return by_group(n, "in.csv", lambda table, path: table.to_csv(path, **form), read)


@job("dualflat fit by group, workbook", (20, 5_000, 50_000))
def _(n):
    return by_group(n, "in.xlsx", lambda table, path: table.to_excel(path), "read_excel('in.xlsx')")


@job("dualflat voronoi, to PNG", (20, 1000, 10_000))
def _(n):
    return on_table("voronoi -o out.png", n)


@job("dualflat explore, to its first picture", (7, 50, 500))
def _(n):
    on_table("explore", n)
    once = "import dualflat.plot as p; p.Explorer.run = lambda self: self.figure.canvas.draw(); "
    start = "from dualflat.cli import main; main('explore in.csv -s normal'.split())"
    return {"dualflat": python("-c", once + start)}


@job("dualflat count, k = 3", (10, 48, 100))
def _(n):
    return on_table("count -k 3 --weights additive", n)


@job("dualflat count, k = 3, empty caches", (10, 48))
def _(n):
    return on_table("count -k 3 --weights additive", n, cold=True)


@job("dualflat cluster, k = 3", (20, 800, 8000))
def _(n):
    return on_table("cluster -k 3 -o out.csv", n)


@job("dualflat divergence", (20, 200, 2000))
def _(n):
    kl = "np.log(s / s[:, None]) + (s[:, None]**2 + (m[:, None] - m)**2) / (2 * s**2) - 0.5"
    return on_table("divergence -o out.csv", n, f"np.savetxt('out.csv', {kl}, delimiter=',')")


@job("dualflat structure, seconds of sound", (1, 10, 100))
def _(seconds):
    record(FOLDER / "in.wav", np.random.default_rng(0).normal(size=16_000 * seconds) / 9)
    return {"dualflat": command("structure in.wav -o out.csv")}


@job("dualflat experiment, recordings", (24, 60, 600))
def _(n):
    folder, random = Path(tempfile.mkdtemp(dir=FOLDER)), np.random.default_rng(0)
    time = np.arange(8000) / 16_000
    for index in range(n):
        take, word, speaker = np.unravel_index(index, (n, 3, 4))
        chirp = np.sin(2000 * (1 + word) * (1 + speaker / 9) * time**2) / 2
        record(folder / f"{word}_{speaker}_{take}.wav", chirp + random.normal(0, 0.01, len(time)))
    return {"dualflat": command(f"experiment {folder.name} --repeats 1")}
