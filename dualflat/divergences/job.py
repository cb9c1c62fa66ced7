"""Choose the method for two arrays of distributions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.divergences import vectors
from dualflat.divergences.closed import closed_form, has_closed_form
from dualflat.divergences.kinds import FDivergence
from dualflat.divergences.laws.gaussians import Gaussians
from dualflat.divergences.laws.law import Law, Rows
from dualflat.divergences.laws.univariate import Atoms, Vectors
from dualflat.divergences.mixtures import APPROXIMATIONS, approximate
from dualflat.divergences.numerical import numerical
from dualflat.divergences.reading import as_law
from dualflat.divergences.result import Result
from dualflat.runtime.errors import InputError, common_shape
from dualflat.runtime.threads import blocks
from dualflat.spaces import Categorical, DiagonalNormal, Points
from dualflat.spaces.bregman import TOLERANCE
from dualflat.spaces.points import Array

Batch = Points | Law

_BELOW = np.tri(32, dtype=bool)


class Job(NamedTuple):
    """The checked options of one call."""

    kind: FDivergence
    method: str | None = None
    tolerance: float | None = None
    seed: Any = 0
    full_output: bool = False

    def report(self, result: Result) -> Any:
        """What the caller asked to see."""
        value, error = np.asarray(result.value)[()], np.asarray(result.error)[()]
        return Result(value, error, result.method) if self.full_output else value

    def matrix(self, p: Batch, q: Batch) -> Result:
        """Every pair. A symmetric matrix needs only its upper triangle."""
        closed = isinstance(p, Points) and self.method is None and has_closed_form(self.kind)
        symmetric = p is q and self.kind.symmetric
        if not symmetric or closed or _as_atoms(p):
            result = self.run(p, q, (np.arange(p.size)[:, None], np.arange(q.size)), symmetric)
        else:
            upper = np.triu_indices(p.size)
            half = self.run(p, q, upper)
            result = Result(np.zeros((p.size, p.size)), np.zeros((p.size, p.size)), half.method)
            result.value[upper], result.error[upper] = half.value, half.error
        if symmetric:
            _mirror(result.value)
            if self.full_output:
                _mirror(result.error)
        return result

    def run(
        self, p: Batch, q: Batch, rows: tuple[Rows, Rows] | None = None, upper: bool = False
    ) -> Result:
        """Broadcast p against q, or else those at the flat indices `rows`. See `closed_form`."""
        shape = common_shape(*(x.shape for x in rows or (p, q)))
        if 0 in shape:
            return self._exact(np.zeros(shape), "sum")
        points = (
            (p, q)
            if isinstance(p, Points) and isinstance(q, Points) and p.space == q.space
            else None
        )
        closed = self.method is None and has_closed_form(self.kind)
        # Probabilities derived from θ or η are rounded, which would blur close pairs.
        tabular = not points or points[0].coords == points[1].coords == "params"
        if closed and points and not (tabular and _as_atoms(p)):
            first, second = (
                points
                if rows is None
                else (x.reshape(-1)[i] for x, i in zip(points, rows, strict=True))
            )
            return self._exact(closed_form(first, second, self.kind, upper), "closed form")

        laws = _law(p, tabular), _law(q, tabular)
        i, j = rows or (np.arange(x.size).reshape(x.shape) for x in laws)
        if isinstance(laws[0], Atoms) and isinstance(laws[1], Atoms):
            tables = _on_common_values(laws[0], laws[1])
            a, b = (
                table[index] if rows else table.reshape(*index.shape, -1)
                for table, index in zip(tables, (i, j), strict=True)
            )
            value = vectors.between(a, b, self.kind)
            return self._exact(value, "closed form" if closed and points else "sum")
        if laws[0].width != laws[1].width:
            widths = f"{laws[1].width} numbers, and p's have {laws[0].width}"
            raise InputError("q", f"is in a different space: its observations have {widths}")
        i, j = np.broadcast_arrays(i, j)
        if self.method in APPROXIMATIONS:
            value = np.full(i.shape, approximate(*laws, self.kind, self.method))
            return Result(value, np.full(i.shape, np.inf), self.method)
        if closed and (whitened := _whitened(laws[0], laws[1], i, j)):
            return self._exact(closed_form(*whitened, self.kind), "closed form")
        return numerical(laws, (i, j), points, self.kind, self.method, self.tolerance, self.seed)

    def _exact(self, value: Array, method: str) -> Result:
        error = TOLERANCE * np.nan_to_num(np.abs(value), posinf=0) if self.full_output else 0.0
        return Result(value, error, method)


def _mirror(matrix: Array) -> None:
    """Copy the upper triangle to the lower, since `squareform` wants them equal to the bit."""
    for rows in blocks(len(matrix), len(_BELOW)):
        matrix[rows, : rows.start] = matrix[: rows.start, rows].T
        corner = matrix[rows, rows]
        np.copyto(corner, corner.T, where=_BELOW[: len(corner), : len(corner)])


def _as_atoms(batch: Batch) -> Atoms | None:
    if isinstance(batch, Points) and isinstance(batch.space, Categorical):
        return Vectors(batch.params)
    return batch if isinstance(batch, Atoms) else None


def _law(batch: Batch, tabular: bool) -> Law:
    return (_as_atoms(batch) if tabular else None) or as_law(batch)


def _on_common_values(p: Atoms, q: Atoms) -> list[Array]:
    """The probabilities of both, as rows over all the values that either takes."""
    if np.array_equal(p.values, q.values):
        return [p.probabilities, q.probabilities]
    if isinstance(p, Vectors) and isinstance(q, Vectors):
        cause = (
            f"is in a different space: it has {len(q.values)} outcomes, and p has {len(p.values)}"
        )
        raise InputError("q", cause)
    values = np.union1d(p.values, q.values)
    return [law.chances(np.arange(law.size)[:, None], values) for law in (p, q)]


def _whitened(p: Law, q: Law, i: Rows, j: Rows) -> tuple[Points, Points] | None:
    """Gaussians of any two families, after the affine map that makes each pair diagonal."""
    if (
        type(p) is not Gaussians
        or type(q) is not Gaussians
        or p.degenerate.any()
        or q.degenerate.any()
    ):
        return None
    whitening = np.linalg.inv(q.factors(j))
    axes, sigma, _ = np.linalg.svd(whitening @ p.factors(i))
    mu = (axes.mT @ whitening @ (p.mean[i] - q.mean[j])[..., None])[..., 0]
    sigma[(p.factors(i) == q.factors(j)).all(axis=(-2, -1))] = 1
    space = DiagonalNormal(p.width)
    return Points(space, np.concatenate([mu, sigma], axis=-1)), space.anchor
