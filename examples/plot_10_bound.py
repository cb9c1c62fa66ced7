"""
Checking the bound
==================

Inaba and Imai bound the number of Voronoi partitions by the cells of an arrangement, which gives
O(n^((d+1)k)): n⁹ for three generators in the plane. Here the exact counts stand beside that bound,
and beside the sharper n⁵.
"""

import dualflat
from dualflat import plot

table = dualflat.check_bound(dualflat.Normal(), 3, [4, 5, 6, 7, 8, 10], time_limit=1)
drawing = plot.bound(table)

# %%
# Slopes over so short a range hide constants and lower terms. The verdict therefore compares the
# numbers themselves, at each n.

print(table)
