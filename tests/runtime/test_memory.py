"""Derivations that are kept on disk."""

import subprocess
import sys
from dataclasses import dataclass

import pytest

import dualflat
from dualflat.runtime import memory

calls = []


@memory.remembered
def described(space, *rest):
    calls.append(space)
    return repr(space), rest


@dataclass(frozen=True)
class Own(dualflat.Poisson):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    calls.clear()
    return tmp_path / "dualflat"


def test_each_call_is_derived_once():
    spaces = [dualflat.Poisson(2), dualflat.Poisson(3), dualflat.Poisson(2).dual]
    for _ in range(2):
        assert [described(space, "eta") for space in spaces] == [
            (repr(x), ("eta",)) for x in spaces
        ]
    assert calls == spaces


def test_calls_that_share_a_file_keep_their_own_results(monkeypatch):
    monkeypatch.setattr(memory, "_FILES", 1)
    assert [described(dualflat.Poisson(d))[0] for d in (1, 2, 1)] == [
        f"Poisson(d={d})" for d in (1, 2, 1)
    ]


def test_a_changed_package_derives_again(monkeypatch):
    described(dualflat.Normal())
    monkeypatch.setattr(memory, "_edition", lambda: b"another!")
    described(dualflat.Normal())
    assert len(calls) == 2


@pytest.mark.parametrize("space", [Own(), Own().dual, dualflat.Product(dualflat.Normal(), Own())])
def test_a_users_own_space_is_never_stored(space, folder):
    assert described(space) == (repr(space), ())
    assert not folder.exists()


@pytest.mark.parametrize("kept", [0, 10, -5, -1])
def test_a_file_cut_short_is_derived_again(kept, folder):
    described(dualflat.Normal())
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:kept])
    assert described(dualflat.Normal()) == ("Normal()", ())
    assert len(calls) == 2


def test_it_works_where_nothing_can_be_written(folder):
    folder.write_text("a file stands in the folder's place")
    assert described(dualflat.Normal()) == ("Normal()", ())


NUMERIC = """
import sys, dualflat
from dualflat import geometry
for space in (dualflat.Gamma(), dualflat.MultivariateNormal(2) * dualflat.Categorical(3)):
    observations = space.anchor.sample(60, seed=0)
    p = space.fit(observations, groups=[0, 1, 2] * 20)
    print(p.eta.tolist(), p.phi.tolist(), p[0].log_density(observations).tolist())
    print(dualflat.pairwise(p, p, "hellinger").tolist(), geometry.centroid(p).params.tolist())
print("sympy" in sys.modules)
"""


def test_a_second_run_gives_the_same_numbers_without_sympy():
    first, second = (
        subprocess.check_output([sys.executable, "-c", NUMERIC], text=True).splitlines()
        for _ in range(2)
    )
    assert second == [*first[:-1], "False"]
