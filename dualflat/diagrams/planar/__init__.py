"""Cells of planar diagrams as polygons.

The way runs from edges in the straight coordinates (`lines`, or a weighted diagram's arcs) through
`chains` in the coordinates asked for, to polygons: `rings` for whole cells, `overlay` for others.
"""

from dualflat.diagrams.planar.tiling import cells, default_window, outlines, visible_region

__all__ = ["cells", "default_window", "outlines", "visible_region"]
