"""Every script of the gallery runs, and its figures can be drawn."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("plot_*.py"))


def test_the_course_is_numbered_without_gaps():
    assert [int(path.name.split("_")[1]) for path in EXAMPLES] == list(range(len(EXAMPLES) or 1))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_runs_and_draws(path):
    plt.close("all")
    try:
        runpy.run_path(str(path), run_name="__main__")
        assert plt.get_fignums()
        for figure in map(plt.figure, plt.get_fignums()):
            figure.draw_without_rendering()
            assert any(ax.has_data() for ax in figure.axes)
    finally:
        plt.close("all")
