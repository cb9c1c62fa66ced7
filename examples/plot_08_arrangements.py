"""
Arrangements
============

Lines cut the plane into cells, and a cell is known by the side of each line that it lies on. In
general position n lines make 1 + n + C(n, 2) cells. Parallel lines, and lines through one point,
make fewer. Counting partitions will come down to counting such cells.
"""

import matplotlib.pyplot as plt

import dualflat
from dualflat import plot

generic = dualflat.Arrangement([[-1, 10], [10, 1], [1, 2], [2, 1]], [0, 0, 4, 4])
shi = dualflat.Arrangement([[1, 0], [1, 0], [0, 1], [0, 1], [1, 1], [1, 1]], [0, 1, 0, 1, 0, 1])

figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
for ax, lines, name in zip(
    axes, (generic, shi), ("Four generic lines", "Shi's six lines"), strict=True
):
    title = f"{name}: {lines.count()} cells, {lines.count_bounded()} bounded"
    plot.arrangement(lines, ax, title=title)

# %%
# The characteristic polynomial holds both counts, at t = −1 and t = 1, up to sign.

print(generic.characteristic_polynomial().as_expr())
print(shi.characteristic_polynomial().as_expr())
