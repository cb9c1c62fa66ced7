"""Cells of planar diagrams as polygons.

`tiling` leads the way. Edges in the straight coordinates (`fans` and `lines`, or a weighted
diagram's arcs) become `chains` in the coordinates asked for. `clipping` cuts those at the region's
outline, and `rings` joins them. `drawing` mends what comes out twisted, at last by `overlay`.
Straight cells in a box need no chains: `convex` cuts their rings as they are.
"""

from dualflat.diagrams.planar.tiling import cells, default_window, outlines, visible_region

__all__ = ["cells", "default_window", "outlines", "visible_region"]
