"""Smooth invertible maps, from SymPy or from functions, as functions of arrays (..., d)."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
from sympy.solvers.solveset import invert_real

from dualflat.runtime.errors import InputError
from dualflat.spaces.numeric.bisection import first_float
from dualflat.spaces.points import Array

Function = Callable[[Array], Array]


class Map:
    """y = h(x), with the determinant of its Jacobian and, if one is known, its inverse.

    `trials` are some x, shape (n, d), on which the three are checked against each other.
    """

    def __init__(
        self, forward: Any, inverse: Any, jacobian: Any, variables: Any, trials: Array
    ) -> None:
        self.width = trials.shape[1]
        self.forward: Function
        self.determinant: Function
        self.inverse: Function | None
        if _is_symbolic(forward):
            formulas = _entries(forward, self.width, "forward")
            symbols = _variables(formulas, variables, "forward")
            self.name = str(formulas[0] if self.width == 1 else tuple(formulas))
            self.forward = _Formulas(formulas, symbols)
            jacobian = sympy.Matrix(formulas).jacobian(symbols) if jacobian is None else jacobian
        elif callable(forward):
            formulas, symbols = None, variables
            self.name = getattr(forward, "__name__", "h").replace("<lambda>", "h")
            self.forward = _Vectorised(forward)
        else:
            raise InputError("forward", f"must be a function or SymPy expressions, not {forward!r}")

        self.determinant = self._read_jacobian(jacobian, symbols)
        self._check_jacobian(trials)
        self.inverse = self._read_inverse(inverse, symbols)
        if self.inverse is None and self.width > 1:
            self.inverse = self._solved(formulas, symbols, trials)
        if self.inverse is not None and not self._undoes(self.inverse, trials):
            raise InputError("inverse", "does not undo the map where the distribution has its mass")

    def _read_jacobian(self, jacobian: Any, symbols: Any) -> Function:
        if _is_symbolic(jacobian):
            formula = sympy.Matrix(jacobian if np.ndim(jacobian) == 2 else [jacobian]).det(
                "berkowitz"
            )
            symbols = (
                symbols or sorted(formula.free_symbols, key=str) or sympy.symbols(f"x:{self.width}")
            )
            return _Formulas([formula], list(symbols))
        if not callable(jacobian):
            raise InputError("jacobian", "is needed, as a function of x, if the map is a function")
        return _Determinant(jacobian)

    def _read_inverse(self, inverse: Any, symbols: Any) -> Function | None:
        if not _is_symbolic(inverse):
            return None if inverse is None else _Vectorised(inverse)
        formulas = _entries(inverse, self.width, "inverse")
        same = symbols and sympy.Tuple(*formulas).free_symbols <= set(symbols)
        return _Formulas(formulas, _variables(formulas, symbols if same else None, "inverse"))

    def _solved(self, formulas: Any, symbols: Any, trials: Array) -> Function:
        """The branch of SymPy's solution that holds where the mass is."""
        images = [sympy.Dummy(real=True) for _ in range(self.width)]
        for solution in _solutions(formulas, symbols, images) if formulas else ():
            if self._undoes(candidate := _Formulas(solution, images), trials):
                return candidate
        raise InputError("inverse", "is needed for this map of several variables")

    def _undoes(self, inverse: Function, trials: Array) -> bool:
        # A map that flattens out, such as tanh, loses its far trials to rounding.
        miss = np.abs(inverse(self.forward(trials)) - trials)
        return bool((miss <= 1e-6 * (np.abs(trials) + _spread(trials))).all(axis=1).mean() > 0.9)

    def _check_jacobian(self, trials: Array) -> None:
        if not (finite := np.isfinite(self.forward(trials)).all(axis=1)).all():
            raise InputError("forward", f"is not finite at x = {trials[~finite][0].squeeze()}")
        given = self.determinant(trials)[:, 0]
        if (given > 0).any() == (given < 0).any():
            raise InputError("forward", "is not invertible: its Jacobian vanishes or changes sign")
        steps = 1e-4 * np.diag(_spread(trials))
        rise = self.forward(trials[:, None] + steps) - self.forward(trials[:, None] - steps)
        measured = np.linalg.det(rise) / np.prod(2 * np.diag(steps))
        if not np.nanmedian(np.abs(np.abs(measured / given) - 1)) < 1e-2:
            raise InputError("jacobian", "is not the derivative of the map with respect to x")


def _solutions(formulas: list[Any], symbols: list[Any], images: list[Any]) -> list[list[Any]]:
    """Candidates for the inverse.

    Equations with one unknown left are peeled off first, which gives asinh where ``solve`` would
    give logarithms that cancel.
    """
    real = {x: sympy.Dummy(real=True) for x in symbols}
    unknown = set(real.values())
    known: dict[Any, Any] = {}
    left = [(f.xreplace(real), y) for f, y in zip(formulas, images, strict=True)]
    for formula, image in left * len(left):
        if len(free := formula.free_symbols & unknown) == 1:
            side, roots = invert_real(formula.xreplace(known), image, *free)
            listed = [root for group in roots.atoms(sympy.FiniteSet) for root in group]
            if side in free and len(listed) == 1:
                known[side] = listed[0]
                unknown.remove(side)
                left.remove((formula, image))
    try:
        equations = [formula.xreplace(known) - image for formula, image in left]
        found = (
            sympy.solve(equations, sorted(unknown, key=str), dict=True, simplify=False, check=False)
            if left
            else [{}]
        )
    except NotImplementedError:
        return []
    return [[(known | rest)[x] for x in real.values()] for rest in found if len(rest) == len(left)]


def _spread(trials: Array) -> Array:
    return np.median(np.abs(trials - np.median(trials, axis=0)), axis=0)


def bisect(function: Function, y: Array, low: Array, high: Array, rising: bool) -> Array:
    """The x at which a monotone function reaches y."""

    def is_past(x: Array) -> Any:
        value = function(x[..., None])[..., 0]
        # A formula that breaks down does so far out.
        return np.where(np.isnan(value), x > 0, (value >= y) if rising else (value <= y))

    return first_float(is_past, np.broadcast_to(low, y.shape), high)


def _is_symbolic(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_symbolic, value))
    return isinstance(value, sympy.Expr | sympy.MatrixBase)


def _entries(value: Any, width: int, argument: str) -> list[Any]:
    entries = list(value) if isinstance(value, list | tuple | sympy.MatrixBase) else [value]
    if len(entries) != width:
        raise InputError(argument, f"needs {width} expressions, but has {len(entries)}")
    return [sympy.sympify(entry, strict=True) for entry in entries]


def _variables(formulas: list[Any], given: Any, argument: str) -> list[Any]:
    used = sympy.Tuple(*formulas).free_symbols
    symbols = sorted(used, key=str) if given is None else list(np.atleast_1d(given))
    if len(symbols) != len(formulas) or not used <= set(symbols):
        cause = f"must be in {len(formulas)} variables, but has {sorted(used, key=str)}"
        raise InputError(argument, cause)
    return symbols


class _Formulas:
    """SymPy expressions as a function of arrays. Unlike a lambdified one, it pickles."""

    def __init__(self, formulas: list[Any], symbols: list[Any]) -> None:
        self.formulas, self.symbols = formulas, symbols

    def __reduce__(self) -> tuple[Any, ...]:
        return _Formulas, (self.formulas, self.symbols)

    @functools.cached_property
    def _function(self) -> Any:
        return sympy.lambdify(
            self.symbols, self.formulas, ["scipy", "numpy"], cse=True, dummify=True
        )

    def __call__(self, x: Array) -> Array:
        values = np.stack(
            [np.broadcast_to(y, x.shape[:-1]) for y in self._function(*np.moveaxis(x, -1, 0))],
            axis=-1,
        )
        return (
            np.where(values.imag == 0, values.real, np.nan)
            if values.dtype.kind == "c"
            else values.astype(float)
        )


class _Vectorised:
    """A user's function of numbers (n,) on the line, or of rows (n, d)."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def _values(self, x: Array) -> Array:
        rows = x.reshape(-1, x.shape[-1])
        return np.asarray(self.function(rows[:, 0] if x.shape[-1] == 1 else rows), dtype=float)

    def __call__(self, x: Array) -> Array:
        values = self._values(x)
        if values.shape != (
            expected := (x.size,) if x.shape[-1] == 1 else (x.size // x.shape[-1], x.shape[-1])
        ):
            raise InputError(
                "forward, inverse",
                f"must map an array {expected} to the same shape, not {values.shape}",
            )
        return values.reshape(x.shape)


class _Determinant(_Vectorised):
    """A user's Jacobian: matrices (n, d, d), determinants (n,), or one of either for all x."""

    def __call__(self, x: Array) -> Array:
        values = self._values(x)
        values = np.linalg.det(values) if values.ndim > 1 else values
        return np.broadcast_to(values, x.size // x.shape[-1]).reshape(*x.shape[:-1], 1)
