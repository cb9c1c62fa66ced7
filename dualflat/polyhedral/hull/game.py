"""Many small zero-sum games at once, by the simplex method, on floats or on balls."""

from __future__ import annotations

from typing import Any

import numpy as np


def best_strategies(payoffs: Any, tolerance: Any) -> tuple[Any, Any]:
    """For (m, rows, columns) payoffs between −1 and 1, weights for the rows and for the columns.

    The columns' weights raise the least payoff of a row as far as can be, and the rows' weights
    lower the greatest of a column. Neither sum to 1, and neither is proved best: callers test them.
    """
    count, height, width = payoffs.shape
    # Maximise the sum of u ≥ 0, subject to (2 − payoffs) @ u ≤ 1.
    tableau = np.ones((count, height + 1, width + 1), payoffs.dtype)
    tableau[:, :-1, :-1], tableau[:, -1, :-1], tableau[:, -1, -1] = 2 - payoffs, -1, 0
    # Each variable is that of a row or of a column of the tableau. Those of u come last.
    names = np.tile(np.arange(height + width), (count, 1))
    games, found = np.arange(count), np.zeros((2, count, height + width), payoffs.dtype)
    for left in range(8 * (height + width), -1, -1):
        columns = tableau[:, -1, :-1].argmin(axis=1)
        going = (tableau[np.arange(len(games)), -1, columns] < -tolerance) & (left > 0)
        if not going.all():
            ended, last, own = games[~going, None], tableau[~going], names[~going]
            found[0, ended, own[:, height:]] = last[:, -1, :-1]
            found[1, ended, own[:, :height]] = last[:, :-1, -1]
            games, tableau, names, columns = (x[going] for x in (games, tableau, names, columns))
        if not len(games):
            break
        _pivot(tableau, names, columns, tolerance)
    return found[0, :, :height], found[1, :, height:]


def _pivot(tableau: Any, names: Any, columns: Any, tolerance: Any) -> None:
    """Exchange each game's chosen column with the row that limits it most, in place."""
    every, height = np.arange(len(tableau)), tableau.shape[1] - 1
    column = tableau[every, :, columns]
    entries = np.where(column[:, :-1] > tolerance, column[:, :-1], 0)
    rows = (entries / (tableau[:, :-1, -1] + tolerance)).argmax(axis=1)
    tableau[every, :, columns], tableau[every, rows, columns] = 0, 1
    row = tableau[every, rows] / column[every, rows, None]
    tableau -= np.einsum("mi,mj->mij", column, row)
    tableau[every, rows] = row
    columns = columns + height
    names[every, rows], names[every, columns] = names[every, columns], names[every, rows]
