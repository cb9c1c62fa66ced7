"""Each command from its table to its files."""

import csv
import json
import os
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
import shapely
import soundfile
import sympy
from distributed import LocalCluster

import dualflat
from dualflat.cli import main
from dualflat.cli.catalogue import catalogue
from dualflat.cli.files.formats import to_json

GRID = "x,y\n" + "".join(f"{i},{j}\n" for i in range(3) for j in range(3))
NORMALS = 'label,mu,sigma\n=1+1,0,1\n"$a$ <b>",1,2\nc,9,1\nd,10,1\n'


def rows(path):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_an_example_and_json(terminal, name):
    text = terminal.run(f"{name} --help").stdout
    assert f"Example: dualflat {name}" in text and "--json" in text


def test_help_and_import_load_none_of_the_heavy_libraries():
    heavy = {"sympy", "scipy", "numba", "matplotlib"}
    code = f"import sys, dualflat.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"


def test_a_second_run_on_a_table_loads_none_of_them_either(tmp_path):
    (tmp_path / "in.csv").write_text(NORMALS)
    code = (
        "import sys; from dualflat.cli import main\n"
        "for line in 'fit --observations mu', 'divergence':\n"
        "    main([*line.split(), 'in.csv', '-s', 'normal'], standalone_mode=False)\n"
        "print({'sympy', 'scipy', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    runs = [subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) for _ in range(2)]
    assert runs[1].splitlines()[-1] == b"set()"


def test_the_demo_draws_and_counts_without_the_compiler(tmp_path):
    cache = tmp_path / "cache"
    command, env = (
        [sys.executable, "-m", "dualflat", "demo"],
        os.environ | {"NUMBA_CACHE_DIR": str(cache)},
    )
    text = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    assert str(tmp_path / "dualflat-demo.png") in text and "1,000,000,000" in text
    assert (tmp_path / "dualflat-demo.png").read_bytes().startswith(b"\x89PNG")
    assert not list(cache.rglob("*.nbi"))


def test_a_diagram_goes_to_every_format_with_its_labels_as_text(terminal):
    outputs = "-o d.png -o d.svg -o d.pdf -o d.geojson -o d.csv"
    found = terminal.json(f"voronoi in.csv -s normal --window -2,0.5,12,3 {outputs}", NORMALS)
    assert found["cells"] == 4
    starts = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}
    assert all((terminal.folder / f"d.{k}").read_bytes().startswith(v) for k, v in starts.items())
    features = json.loads((terminal.folder / "d.geojson").read_text())["features"]
    cells = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert sum(shapely.area(cells)) == pytest.approx(14 * 2.5)
    assert shapely.contains_xy(cells, *np.transpose(found["sites"])).all()
    assert rows("d.csv")[1] == ["0", "1", "'=1+1", "$a$ <b>"]


def test_a_figure_for_a_paper_has_its_size_its_units_and_truetype_fonts(terminal, monkeypatch):
    table = "who,pay ($)\na,1\na,3\nb,5\nb,9\n"
    command = "voronoi in.csv -s normal --observations pay --by who --size 3.5,3 --ylabel $spread$"
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    terminal.json(f"{command} -o d.pdf -o d.svg", table)
    pdf, svg = ((terminal.folder / name).read_bytes() for name in ("d.pdf", "d.svg"))
    assert b"/MediaBox [ 0 0 252 216 ]" in pdf and b"/Type3" not in pdf
    assert rb"$\mu$ of pay (\$)" in svg and b">$spread$<" in svg
    assert "inches" in terminal.run(f"{command} --size 1e9,nan").stderr


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("gamma --observations t", ["shape of T", "rate of T (per ms)"]),
        ("log-normal --observations t", ["mu of log(T (ms))", "sigma of log(T (ms))"]),
        ("inverse-gaussian --observations t", ["mean of T (ms)", "shape of T"]),
        ("poisson*poisson --observations t,f", ["rate of T (ms)", "rate of F (Hz)"]),
        ("euclidean --observations t,f", ["mean of T (ms)", "mean of F (Hz)"]),
        (
            "fixed-covariance-normal:1,0,0,2 --observations f,t",
            ["mean of F (Hz)", "mean of T (ms)"],
        ),
        ("euclidean --columns t,f", ["T (ms)", "F (Hz)"]),
        ("normal --columns t,sd", ["T (ms)", "sigma"]),
    ],
)
def test_axes_are_named_after_the_columns_in_true_units(terminal, monkeypatch, options, names):
    drawn = []
    monkeypatch.setattr(dualflat.plot.Drawing, "save", lambda self, *_, **__: drawn.append(self.ax))
    table = "g,T (ms),F (Hz),SD\na,1,5,1\na,3,6,1\nb,5,1,2\nb,9,2,2\n"
    terminal.json(f"voronoi in.csv -o d.png -s {options}" + " --by g" * ("obs" in options), table)
    texts = drawn[0].get_xlabel(), drawn[0].get_ylabel()
    assert [re.sub(r"mathrm|[$\\{}]", "", text) for text in texts] == names


def test_one_group_is_counted_in_the_singular_with_a_hint(terminal):
    result = terminal.run("voronoi in.csv -s normal --observations mu", NORMALS)
    assert result.stdout.startswith("1 point in Normal()\n1 cell, ") and "--by" in result.stderr
    assert "1 partition into 1 class," in terminal.run("count in.csv -s normal -k 1").stdout


def test_count_lists_the_partitions_that_need_weights(terminal):
    command = "count in.csv -s poisson -k 5 --list need-weights"
    result = terminal.run(command, "rate\n1\n2\n3\n20\n21\n22\n")
    assert result.stdout.split() == [",".join(f"point_{i}" for i in range(6)), "0,1,2,2,3,4"]
    found = terminal.json(f"{command} --weights additive -o need.png")
    assert found["partitions"] == [[0, 1, 2, 2, 3, 4]] and found["low"] == 5
    assert terminal.json("count in.csv -s poisson -k 5 --list undecided")["partitions"] == []


def test_undecided_partitions_are_exported_and_not_said_to_need_weights(terminal):
    command, mu, sigma = (
        "count in.csv -s normal -k 4 --list",
        [0, 1, 3, 1e6, 1e6 + 1, 1e6 + 3],
        [1, 2, 1] * 2,
    )
    table = "mu,sigma\n" + "".join(f"{m},{s}\n" for m, s in zip(mu, sigma, strict=True))
    found = terminal.json(f"{command} undecided -o u.csv", table)
    undecided = dualflat.partitions(dualflat.Normal()(mu, sigma), 4).undecided()
    assert rows("u.csv")[1:] == undecided.astype(str).tolist()
    assert found["high"] - found["low"] == len(undecided) > 0
    result = terminal.run(f"{command} need-weights -o n.csv")
    assert len(rows("n.csv")) == 1 and f"Another {len(undecided)} may" in result.stdout
    assert "decided" in terminal.run(f"{command} undecided --weights both").stderr


def test_an_empty_list_has_its_count_and_table_but_no_figure(terminal):
    command = "count in.csv -s poisson -k 2 --list need-weights"
    result = terminal.run(f"{command} -o n.csv -o n.png", "rate\n1\n2\n3\n")
    assert "Exactly 2" in result.stdout and "did not write n.png" in result.stderr
    assert sorted(os.listdir()) == ["in.csv", "n.csv"] and len(rows("n.csv")) == 1
    assert "never estimated" in terminal.run(f"{command} --estimate").stderr


@pytest.mark.parametrize(
    ("command", "table", "text"),
    [
        ("voronoi -s categorical", "Sand,Silt,Clay\n.2,.3,.5\n.6,.2,.2\n", "Clay"),
        ("voronoi -s normal --observations 1,2", "a (Hz),b (Hz)\n1,2\n3,5\n", "of values (Hz)"),
        ("count -s poisson -k 5 --list need-weights", "1\n2\n3\n20\n21\n22\n", "weights: 1 part"),
    ],
)
def test_a_figure_says_what_it_shows(terminal, command, table, text):
    terminal.run(f"{command} in.csv -o d.svg", table)
    assert text in (terminal.folder / "d.svg").read_text()


def test_weight_columns_are_used(terminal):
    table = "x,y,additive\n0,0,0\n1,0,9\n2,0,0\n"
    assert terminal.json("voronoi in.csv -s euclidean", table)["hidden"] == [1]


def test_output_never_replaces_the_input_or_half_replaces_a_file(terminal):
    assert "never overwritten" in terminal.error("voronoi in.csv -s normal -o ./in.csv", NORMALS)
    assert "must end in" in terminal.error("voronoi in.csv -s normal -o d.txt")
    assert "does not exist" in terminal.error("voronoi in.csv -s normal -o no/d.png")
    (terminal.folder / "old.csv").write_text("kept")
    result = terminal.run("voronoi in.csv -s euclidean -o old.csv -o d.png", "0,0,0\n1,2,3\n")
    assert result.exit_code == 1 and rows("old.csv") == [["kept"]]
    assert sorted(os.listdir()) == ["in.csv", "old.csv"]


def test_count_gives_the_known_numbers_and_lists_them(terminal):
    found = terminal.json("count in.csv -s euclidean -k 3 --weights additive -o all.csv", GRID)
    assert found["low"] == found["high"] == len({tuple(row) for row in rows("all.csv")[1:]}) == 226
    assert (
        "Exactly 28 partitions"
        in terminal.run("count in.csv -s euclidean -k 2 -o sheet.png").stdout
    )
    guess = terminal.json("count in.csv -s euclidean -k 3 --estimate")
    assert abs(guess["estimate"] - 226) <= 5 * guess["error"] and "low" not in guess


def test_a_sheet_of_partitions_takes_a_title_and_names_for_all_its_panels(terminal, monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    terminal.json("count in.csv -s normal -k 3 -o s.svg --title Cuts --xlabel mean", NORMALS)
    svg = (terminal.folder / "s.svg").read_text()
    assert svg.count(">Cuts<") == svg.count(">mean<") == 1 and ">μ<" not in svg


def test_count_runs_on_a_cluster(terminal):
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        command = "count in.csv -s euclidean -k 3 --weights additive --scheduler"
        assert terminal.json(command, GRID, cluster.scheduler_address)["low"] == 226


def test_bound_exports_its_table(terminal):
    result = terminal.run("bound -s poisson -k 3 -n 4..8:2 --weights additive -o b.csv -o b.svg")
    header, *body = rows("b.csv")
    assert result.exit_code == 0
    assert [row[header.index("partitions")] for row in body] == ["3", "10", "21"]
    last = dict(zip(header, body[-1], strict=True))
    assert [last[name] for name in ("space", "d", "k")] == ["Poisson(d=1)", "1", "3"]
    slope = np.polyfit(np.log([4, 6, 8]), np.log([3, 10, 21]), 1)[0]
    assert float(last["slope_partitions"]) == pytest.approx(slope)
    assert "growth as n^6" in result.stdout and f"grows as n^{slope:.2f}" in result.stdout
    assert "additive is partitions" in result.stdout


def test_cluster_writes_labels_beside_the_rows(terminal):
    table = "name,x,weight\na,0,1\nb,2,3\nc,10,1\n"
    found = terminal.json("cluster in.csv -s euclidean -k 2 -o out.csv -o out.png", table)
    assert found["optimal"] and found["cost"] == pytest.approx(1.5)
    header, a, b, c = rows("out.csv")
    assert header == ["name", "x", "weight", "cluster"] and a[3] == b[3] != c[3]
    assert "k" in terminal.run("cluster in.csv -s euclidean -k 4").stderr


def test_divergence_writes_the_matrix(terminal):
    found = terminal.json("divergence in.csv -s poisson -o m.png", "rate\n1\n4\n0\n")
    assert found["matrix"][0] == [0, pytest.approx(1.613706, abs=1e-6), "inf"]
    assert terminal.run("divergence in.csv -s poisson -m hellinger").stdout.startswith(
        "hellinger,0,1,2\n"
    )


def test_a_written_matrix_reads_back_as_it_was(terminal):
    table = 'name,rate\n"a,""b""",1e-7\né,0\n-x,3\n'
    found = terminal.json("divergence in.csv -s poisson -o m.csv", table)
    header, *body = rows("m.csv")
    assert header[1:] == [row[0] for row in body] == ['a,"b"', "é", "'-x"]
    assert np.array_equal(np.float64([row[1:] for row in body]), np.float64(found["matrix"]))


def test_json_is_ascii_and_keeps_long_counts():
    text = to_json({"é": [10**30, np.float64("inf"), np.int8(3), np.array([0.1, -np.inf])]})
    assert text.isascii() and json.loads(text) == {"é": [10**30, "inf", 3, [0.1, "-inf"]]}


def test_structure_reads_a_recording(terminal):
    soundfile.write("u.wav", np.random.default_rng(0).normal(size=8000) / 10, 8000)
    assert len(terminal.json("structure u.wav -o s.png")["edges"]) == 3900


def test_experiment_runs_on_a_folder_of_recordings(terminal):
    random, time = np.random.default_rng(0), np.arange(4000) / 8000
    for name in (f"{word}_{who}_{take}" for word in (1, 3) for who in "abc" for take in range(3)):
        tone = np.sin(2000 * int(name[0]) * time**2) / 2
        soundfile.write(f"{name}.wav", tone + random.normal(size=len(time)) / 100, 8000)
    result = terminal.run("experiment . --repeats 1 -o t.csv -o f.png")
    assert result.exit_code == 0 and max(float(row[2]) for row in rows("t.csv")[1:]) == 1


def test_spaces_lists_every_family_and_derives_a_dual(terminal):
    assert [entry["name"] for entry in terminal.json("spaces")["spaces"]] == list(catalogue())
    assert terminal.json("spaces --potential exp(t)")["formulas"]["φ(η)"] == "eta*log(eta) - eta"
    assert "binomial:N" in terminal.error("spaces binomial")
    assert "no space 'nrmal'" in terminal.error("spaces nrmal")


@pytest.mark.parametrize("space", ["--potential x^4/4", "--potential -log(1-x^2)", "gamma"])
def test_a_dual_without_a_closed_form_is_said_to_be_numerical(terminal, space):
    lines = terminal.run(f"spaces {space}").stdout.splitlines()
    marked = [line.split()[0] for line in lines if "found numerically" in line]
    assert marked == terminal.json(f"spaces {space}")["numerical"] == ["φ(η)", "θ(η)"]


def test_the_list_and_a_notebook_say_so_too(terminal):
    assert "phi(eta_1, eta_2) (found numerically)" in terminal.run("spaces").stdout
    assert "found numerically" in dualflat.Gamma()._repr_latex_()


@pytest.mark.parametrize(("a", "b"), [(1, 1), (3, 2)])
def test_the_dual_of_cosh_is_simple_and_has_no_condition(a, b):
    x = sympy.Symbol("x")
    space = dualflat.Space.from_potential(a * sympy.cosh(b * x), time_limit=60)
    (eta,) = space.eta
    expected = (eta * sympy.asinh(eta / (a * b)) - sympy.sqrt(eta**2 + (a * b) ** 2)) / b
    assert sympy.expand(space.phi - expected) == 0 and space.domain("eta") == ()
    far = space.points([1e200], "eta")
    assert far.phi == pytest.approx(float(expected.subs(eta, 1e200)))


def test_a_root_of_a_cubic_is_shown_without_a_condition_that_always_holds():
    x = sympy.Symbol("x")
    space = dualflat.Space.from_potential(x**4 + x**2)
    assert space.phi.has(sympy.Pow) and space.domain("eta") == ()
    assert float(space.phi.subs(*space.eta, 6)) == pytest.approx(4)
