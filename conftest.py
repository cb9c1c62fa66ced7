"""Settings shared by the tests and the docstring examples."""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import dualflat

os.environ.setdefault("MPLBACKEND", "Agg")

# The default run is seeded and quick. `--hypothesis-profile stress` draws new examples for long.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=25, **_COMMON)
settings.register_profile("stress", derandomize=False, max_examples=500, **_COMMON)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _names_in_docstrings(doctest_namespace):
    doctest_namespace.update(dualflat=dualflat, np=np)
