"""
Counting partitions
===================

Move k generators about, and let each of n points join its nearest one. How many partitions can
come out? Five points have 25 partitions into three classes, but not all of them come from a
diagram. Each one that does is drawn here with a *witness*: generators, the stars, that give it.
"""

import dualflat
from dualflat import plot

points = dualflat.Normal()(mu=[-1.5, -0.8, 0.1, 0.9, 1.6], sigma=[1.0, 2.0, 1.2, 2.1, 1.1])
found = dualflat.partitions(points, 3)
drawing = plot.partitions(found)
print(found.count(), "partitions, and", found.labellings(), "labellings")

# %%
# Weights give more
# -----------------
# On a line, additive weights cut the points into any runs. Unweighted generators cannot: no five
# of them make the classes {1} {2} {3, 7} {8} {9}.

line = dualflat.Euclidean(1)([1, 2, 3, 7, 8, 9])
weighted, plain = dualflat.partitions(line, 5, "additive"), dualflat.partitions(line, 5)
drawing = plot.partitions(weighted)
print(weighted.count(), "with weights, and", plain.count(), "without")
print("a witness without weights:", plain.witness([0, 1, 2, 2, 3, 4]))
