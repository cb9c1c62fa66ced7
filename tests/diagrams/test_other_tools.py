import multiprocessing
import operator

import geopandas
import numpy as np
import pytest

import dualflat

TABLE = np.random.default_rng(0).uniform(0.5, 3, (60, 2))


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_other_processes_build_the_same_diagram(method):
    diagrams = [dualflat.voronoi(dualflat.Normal().points(TABLE), k) for k in ("dual", "primal")]
    assert len(diagrams[0].vertices)  # One travels built, and the other does not.
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.map(operator.attrgetter("neighbors"), diagrams)
    assert [pairs.tolist() for pairs in found] == [d.neighbors.tolist() for d in diagrams]


def test_a_spatial_join_in_geopandas_agrees_with_locate():
    diagram, points = dualflat.voronoi(dualflat.Normal().points(TABLE[:20])), TABLE[20:]
    cells = geopandas.GeoDataFrame(geometry=diagram.cells((0, 0, 4, 4)))
    marks = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(*points.T))
    assert marks.sjoin(cells).index_right.tolist() == diagram.locate(points).tolist()
    assert cells.is_valid_coverage()
    assert cells.area.sum() == pytest.approx(16)
