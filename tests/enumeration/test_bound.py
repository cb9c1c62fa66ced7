import csv
import dataclasses
import io
import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy

import dualflat
from dualflat import check_bound

LINE, PLANE = dualflat.Euclidean(1), dualflat.Euclidean(2)


def counts(row):
    return row.cells, row.labellings, row.partitions, row.voronoi


def test_a_row_holds_the_four_counts_and_the_four_bounds():
    (row,) = check_bound(LINE, 3, [4], points=LINE.points([0, 1, 3, 7, 8])).rows
    assert counts(row) == (216, 39, 3, 3)
    assert row.central == 2 * (1 + 11 + 55 + 165)
    assert row.lemma4 == 1 + 12 + 66 + 220 + 495 + 792 + 924
    assert (row.sharper, row.theorem5) == (4**3, 4**6)


@pytest.mark.parametrize("space", [PLANE, dualflat.Normal(), dualflat.Categorical(3)], ids=repr)
def test_grid_and_convex_points_are_exactly_so(space):
    grid = check_bound(space, 3, [9], points="grid").rows[0]
    convex = check_bound(space, 3, [8], points="convex").rows[0]
    assert (counts(grid), counts(convex)) == ((34758, 1527, 226, 226), (34350, 1347, 196, 196))


def own_space():
    t = sympy.symbols("s t")
    return dualflat.Space.from_potential(psi=sympy.cosh(t[0]) - sympy.log(-t[1]), theta=t)


@pytest.mark.parametrize("make", [dualflat.Gamma, lambda: dualflat.Poisson(3), own_space])
def test_random_points_are_in_general_position_in_any_space(make):
    space = make()
    for row in check_bound(space, 2, [5, 8]).rows:
        halves = sum(math.comb(row.n - 1, i) for i in range(1, space.dim + 1))
        assert counts(row) == (2 * halves + 2, 2 * halves + 2, halves, halves)


def test_random_points_are_distinct():
    (row,) = check_bound(LINE, 2, [4000]).rows
    assert counts(row) == (8000, 8000, 3999, 3999)


def test_voronoi_partitions_are_not_the_additive_ones():
    (row,) = check_bound(LINE, 5, [6], points=LINE.points([1, 2, 3, 7, 8, 9])).rows
    assert (row.voronoi, row.voronoi_high, row.partitions) == (4, 4, 5)


def test_both_weights_raise_the_dimension():
    (row,) = check_bound(LINE, 3, [8], "both", points=LINE.points(range(8))).rows
    assert counts(row) == (34350, 1347, 196, 21)
    assert (row.sharper, row.theorem5) == (8**5, 8**9)


def test_an_irrational_lift_gives_the_true_cells_or_a_blank():
    grid = dualflat.Poisson(2).points([[x, y] for x in (2, 3, 5) for y in (2, 3, 5)])
    (two,) = check_bound(grid.space, 2, [9], "both", points=grid).rows
    assert (two.partitions, two.cells) == (80, 162)
    table = check_bound(grid.space, 3, [5], "both", points=grid)
    assert table.rows[0].cells is None
    assert "cells blank at n = 5: φ is not rational" in str(table)


def test_counts_out_of_reach_are_blank_and_say_so():
    table = check_bound(PLANE, 3, [5, 2000], time_limit=0.05)
    assert None not in counts(table.rows[0])
    assert counts(table.rows[1]) == (None,) * 4
    assert "blank at n = 2000: out of reach" in str(table)
    assert table.verdict.startswith("Holds at n = 5:")
    assert table.slopes["cells"] is None
    assert table.series("cells")[0].tolist() == [5]
    assert dataclasses.replace(table, rows=table.rows[1:]).verdict.startswith("Not checked")


def test_slopes_are_fitted_and_bare_powers_do_not_decide():
    table = check_bound(LINE, 3, [12, 2, 6])
    assert [row.partitions for row in table.rows] == [0, 10, 55]
    assert table.slopes["partitions"] == pytest.approx(np.log2(5.5))
    assert table.slopes["theorem5"] == pytest.approx(6)
    assert all(row.cells > row.sharper for row in table.rows)
    assert table.holds


def test_a_count_above_its_bound_fails_the_verdict():
    table = check_bound(LINE, 2, [3, 4])
    wrong = dataclasses.replace(table.rows[1], cells=None, labellings=table.rows[1].central + 1)
    table = dataclasses.replace(table, rows=(table.rows[0], wrong))
    assert not table.holds
    assert table.verdict.startswith("FAILS at n = 4:")


def test_one_generator_gives_one_of_everything():
    table = check_bound(PLANE, 1, [1, 3])
    assert [counts(row) for row in table.rows] == [(1, 1, 1, 1)] * 2
    assert table.holds


def test_the_table_goes_to_csv_json_and_pickle():
    table = check_bound(LINE, 2, np.arange(2, 5))
    writer = csv.DictWriter(text := io.StringIO(), table.records()[0])
    writer.writerows(table.records())
    assert text.getvalue().splitlines()[-1] == "4,3,3,3,8,8,8,16,4,256,,True"
    assert json.loads(json.dumps(table.to_dict()))["rows"][0]["cells"] == 4
    assert pickle.loads(pickle.dumps(table)) == table


def test_a_small_table_never_waits_for_the_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = "import dualflat; assert dualflat.check_bound(dualflat.Normal(), 3, [4, 7, 10]).holds"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"space": "normal"}, "space: must be a space"),
        ({"k": 0}, "k: must be a whole number"),
        ({"k": 10**6}, "k: must be at most"),
        ({"sizes": 10}, "sizes: must list"),
        ({"sizes": []}, "sizes: must list"),
        ({"sizes": range(1, 10**12)}, "sizes: must be at most"),
        ({"weights": "multiplicative"}, "weights: must be one of"),
        ({"points": "circle"}, "points: must be one of"),
        ({"points": LINE.points([1, 2])}, "points: needs a list of 3"),
        ({"points": dualflat.Poisson()([1, 2, 3])}, "points: is in Poisson"),
        ({"time_limit": float("nan")}, "time_limit: must be"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        check_bound(**{"space": LINE, "k": 2, "sizes": [3]} | change)
