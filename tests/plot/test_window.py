"""The explorer in a real window, under real mouse events."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

pytest.importorskip("tkinter")
pytestmark = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)


@contextmanager
def running(*command, **options):
    """A child's output. A watchdog ends the child, so a missing line fails and does not hang."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as child:
        watchdog = threading.Timer(60, child.terminate)
        watchdog.start()
        try:
            yield child.stdout
        finally:
            watchdog.cancel()
            child.terminate()


@pytest.fixture
def window():
    # With -displayfd the server takes a free display, and prints its number once it is ready.
    with running("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x800x24") as x:
        env = os.environ | {"DISPLAY": f":{int(x.readline())}"}
        with running(sys.executable, Path(__file__).with_name("window.py"), env=env) as lines:

            def do(*actions, until):
                subprocess.run(["xdotool", *map(str, actions)], env=env, check=True, timeout=30)
                return next(filter(until, map(json.loads, lines)))

            yield json.loads(lines.readline()), do


def test_the_mouse_adds_drags_weights_and_removes_sites_and_switches_the_diagram(window):
    state, do = window
    at = state["places"]

    state = do("mousemove", *at["blank"], "click", 1, until=lambda s: len(s["sites"]) == 4)
    assert state["sites"][3] == pytest.approx([0.7, 1.8], abs=0.03)

    drag = "mousedown", 1, "mousemove", *at["goal"], "mouseup", 1
    state = do(*drag, until=lambda s: s["sites"][3][0] < 0)
    assert len(state["sites"]) == 4 and state["sites"][3] == pytest.approx([-0.8, 1.6], abs=0.03)

    state = do("click", 4, until=lambda s: any(s["multiplicative"]))
    assert state["multiplicative"][:3] == [1, 1, 1] and state["multiplicative"][3] > 1

    state = do("mousemove", *at["slider"], "click", 1, until=lambda s: any(s["additive"]))
    assert state["additive"][:3] == [0, 0, 0] and state["additive"][3] > 0

    state = do("mousemove", *state["in_eta"][1], "click", 3, until=lambda s: len(s["sites"]) == 3)
    assert state["sites"][:2] == [[-1, 1], [1, 1.2]]

    state = do("mousemove", *at["primal"], "click", 1, until=lambda s: s["kind"] == "primal")
    state = do("mousemove", *at["Poisson"], "click", 1, until=lambda s: "Poisson" in s["space"])
    assert len(state["sites"]) == 3 and state["kind"] == "primal"
