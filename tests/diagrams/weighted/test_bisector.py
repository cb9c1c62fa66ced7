import pickle

import numpy as np
import pytest
import shapely

import dualflat
from dualflat.diagrams.weighted import WeightedBisector

NORMAL, EXPONENTIAL = dualflat.Normal(), dualflat.Exponential()


@pytest.mark.parametrize("mu", [0, 1e6])
def test_a_circle_has_the_centre_and_radius_of_lemma_3(mu):
    p, q, w = NORMAL(mu, 1.5), NORMAL(mu + 1, 1), 3
    circle = WeightedBisector(p, q, multiplicative=[1, w])
    assert circle.shape == "circle"
    assert circle.centre.theta == pytest.approx((w * q.theta - p.theta) / (w - 1))
    radius = dualflat.divergence(circle.centre, q) + dualflat.divergence(p, q) / (w - 1)
    assert circle.radius == pytest.approx(radius)
    curve = circle.curve((mu - 9, 0, mu + 9, 9))
    assert curve.is_ring
    on_it = NORMAL.points(shapely.get_coordinates(curve))
    assert dualflat.divergence(circle.centre, on_it) == pytest.approx(radius)


def test_a_level_set_has_points_but_no_centre():
    found = WeightedBisector(EXPONENTIAL(1), EXPONENTIAL(4), multiplicative=[1, 2])
    assert (found.shape, found.centre, found.radius) == ("level set", None, None)
    point = found.diagram.vertices
    assert point.params == pytest.approx(2.080225, abs=1e-6)
    assert point.phi - point.eta @ found.slope == pytest.approx(found.level)


def test_the_primal_circle_is_centred_in_eta():
    p, q = dualflat.Poisson()(1), dualflat.Poisson()(4)
    assert WeightedBisector(p, q, "primal", None, [1, 2]).centre.params == pytest.approx(7)


@pytest.mark.parametrize(
    ("rates", "additive", "multiplicative", "shape"),
    [
        ([1, 4], None, None, "hyperplane"),
        ([1, 4], [0, 1], [2, 2], "hyperplane"),
        ([1, 4], [9, 0], None, "empty"),
        ([1, 4], [0, 99], [1, 2], "empty"),
        ([4, 4], None, [1, 2], "circle"),
        ([4, 4], [0, 1], None, "empty"),
        ([4, 4], None, None, "everything"),
    ],
)
def test_it_names_its_shape(rates, additive, multiplicative, shape):
    p, q = dualflat.Poisson()(rates)
    assert WeightedBisector(p, q, "dual", additive, multiplicative).shape == shape


def test_an_empty_bisector_has_no_curve():
    assert WeightedBisector(NORMAL(0, 1), NORMAL(0, 1), additive=[0, 1]).curve().is_empty


def test_it_takes_single_points():
    with pytest.raises(ValueError, match="q: must be one point"):
        WeightedBisector(NORMAL(0, 1), NORMAL(np.arange(2), 1))


def test_a_bisector_pickles():
    plane = dualflat.Euclidean(2)
    circle = WeightedBisector(plane([0, 0]), plane([3, 0]), multiplicative=[1, 4])
    circle.curve()
    copy = pickle.loads(pickle.dumps(circle))
    assert (copy.shape, copy.centre.params.tolist(), copy.radius) == ("circle", [4, 0], 2)
