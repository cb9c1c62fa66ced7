"""Arrangements, the paper's arrangement and the bound check."""

import math

import numpy as np

import dualflat
from benchmarks.harness import Seconds, Unavailable, job
from tests.polyhedral.arrangement.known import braid, linial, resonance, shi, threshold

# CountingChambers.jl without symmetry, on a machine like ours. Stated, not measured in this run.
STATED = "CountingChambers.jl (stated)"


def checked(count, expected):
    assert count == expected, f"{count} cells, not {expected}"
    return f"{count:,} cells"


def counting(hyperplanes, expected):
    return lambda: checked(dualflat.Arrangement(*hyperplanes).count(), expected)


def listing(hyperplanes, expected):
    return lambda: checked(len(dualflat.Arrangement(*hyperplanes).signs()), expected)


@job("Arrangement.count, resonance R_n", [4, 6, 7], target=2, at=6)
def count_resonance(n):
    ours = counting(resonance(n), {4: 370, 6: 1066044, 7: 347326352}[n])
    return {"dualflat": ours} | ({STATED: lambda: Seconds(0.54)} if n == 6 else {})


@job("Arrangement.count, threshold T_n", [4, 5, 6], target=2, at=6)
def count_threshold(n):
    ours = counting(threshold(n), {4: 1882, 5: 94572, 6: 15028134}[n])
    return {"dualflat": ours} | ({STATED: lambda: Seconds(9.5)} if n == 6 else {})


@job("Arrangement.count, threshold T_6 on all cores", [6], target=1.7)
def count_on_all_cores(n):
    ours = counting(threshold(n), 15028134)

    def one_thread():
        dualflat.set_threads(1)
        ours()
        dualflat.set_threads(None)

    return {"dualflat": ours, "one thread": one_thread}


@job("Arrangement.count, other families", ["braid 10", "Shi 8", "Linial 7"])
def count_families(name):
    family, n, expected = {
        "braid 10": (braid, 10, 3628800),
        "Shi 8": (shi, 8, 9**7),
        "Linial 7": (linial, 7, 21652),
    }[name]
    return {"dualflat": counting(family(n), expected)}


@job("Arrangement.count, R_6 in coordinates with integers of n digits", [4, 40, 400])
def count_huge(digits):
    change = np.random.default_rng(0).integers(1, 10**4, (6, 6)).astype(object) ** (digits // 4)
    return {"dualflat": counting((np.array(resonance(6)[0], dtype=object) @ change,), 1066044)}


def generic(n, dim):
    rows = np.random.default_rng(0).normal(size=(n, dim + 1))
    return (rows[:, :-1], rows[:, -1]), sum(math.comb(n, i) for i in range(dim + 1))


@job("Arrangement.count, random floats in 5 dimensions", [10, 40, 64])
def count_generic(n):
    return {"dualflat": counting(*generic(n, 5))}


def polypart_listing(normals):
    try:
        from polypart import Hyperplane, Polytope, build_partition_tree
    except ImportError as error:
        raise Unavailable("pip install polypart") from error

    def run():
        unit = np.eye(len(normals[0]), dtype=int)
        cube = Polytope(np.r_[unit, -unit].tolist(), [1] * 2 * len(unit))
        cube.extreme()
        planes = [Hyperplane.from_coefficients([*normal, 0]) for normal in normals]
        return build_partition_tree(cube, planes)[1]

    return run


@job("Arrangement.signs, resonance R_n", [4, 5, 6], target=300, at=5)
def list_resonance(n):
    ours = listing(resonance(n), {4: 370, 5: 11292, 6: 1066044}[n])
    return {"dualflat": ours} | ({"polypart": polypart_listing(resonance(n)[0])} if n < 6 else {})


@job("Arrangement.signs, random floats in 5 dimensions", [8, 20, 32])
def list_generic(n):
    return {"dualflat": listing(*generic(n, 5))}


@job("Arrangement.points, random lines", [6, 60, 200])
def points_in_the_plane(n):
    lines, expected = generic(n, 2)
    return {"dualflat": lambda: checked(len(dualflat.Arrangement(*lines).points()), expected)}


@job("Arrangement.count_bounded and characteristic_polynomial, random planes", [6, 60, 300])
def bounded(n):
    planes, _ = generic(n, 3)

    def run():
        arrangement = dualflat.Arrangement(*planes)
        arrangement.characteristic_polynomial()
        return checked(arrangement.count_bounded(), math.comb(n - 1, 3))

    return {"dualflat": run}


@job("PaperArrangement.labels, Poisson pairs, k = 3", [4, 8, 12])
def paper_labels(n):
    from dualflat.enumeration import PaperArrangement

    points = dualflat.Poisson(2).points(np.random.default_rng(0).integers(1, 50, (n, 2)))
    return {"dualflat": lambda: f"{len(PaperArrangement(points, 3).labels()):,} cells"}


@job("PaperArrangement.count, random normals, k = 3", [6, 20, 32])
def count_paper(n):
    from dualflat.enumeration import PaperArrangement

    points = dualflat.Normal().points(np.random.default_rng(0).uniform(1, 3, (n, 2)))
    return {"dualflat": lambda: f"{PaperArrangement(points, 3).count():,} cells"}


@job("check_bound, n = 4, 8, ..., 32, for (d, k)", [(1, 4), (2, 3), (3, 2)])
def bound(case):
    d, k = case

    def run():
        table = dualflat.check_bound(dualflat.Poisson(d), k, range(4, 33, 4), time_limit=1)
        assert table.holds
        return f"{sum(len(row.blanks) for row in table.rows)} counts blank"

    return {"dualflat": run}
