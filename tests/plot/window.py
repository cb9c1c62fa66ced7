"""Open the explorer in a Tk window, and print a line of JSON whenever what it shows changes."""

import json
from collections import deque

import matplotlib
import numpy as np
from matplotlib.transforms import IdentityTransform

import dualflat


def main():
    matplotlib.use("TkAgg")
    explorer = dualflat.plot.explore(dualflat.Normal()([-1, 0, 1], [1, 2, 1.2]))
    canvas, widgets, last = explorer.figure.canvas, explorer.widgets, None
    recent = deque(maxlen=15)

    def on_screen(transform, xy):
        widget = canvas.get_tk_widget()
        x, y = transform.transform(xy)
        return round(widget.winfo_rootx() + x), round(
            widget.winfo_rooty() + widget.winfo_height() - y
        )

    def report():
        nonlocal last
        diagram, params = explorer.diagram, explorer.axes["params"].transData
        places = {"blank": on_screen(params, (0.7, 1.8)), "goal": on_screen(params, (-0.8, 1.6))}
        places["slider"] = on_screen(widgets["additive"].ax.transAxes, (0.6, 0.5))
        for label in widgets["space"].labels + widgets["kind"].labels:
            middle = label.get_window_extent().get_points().mean(axis=0)
            places[label.get_text().split(":")[0]] = on_screen(IdentityTransform(), middle)
        state = {
            "space": repr(diagram.sites.space),
            "kind": diagram.kind,
            "sites": diagram.sites.params.tolist(),
            "additive": np.ravel(diagram.additive).tolist(),
            "multiplicative": np.ravel(diagram.multiplicative).tolist(),
            "places": places,
            "in_eta": [on_screen(explorer.axes["eta"].transData, x) for x in diagram.sites.eta],
        }
        # The window is laid out in several steps, and the first clicks must aim at the final one.
        recent.append(canvas.get_tk_widget().winfo_viewable() and places)
        settled = last is not None or recent.count(places) == recent.maxlen
        if state != last and settled:
            print(json.dumps(last := state), flush=True)

    timer = canvas.new_timer(interval=30, callbacks=[(report, (), {})])
    canvas.mpl_connect("draw_event", lambda _: timer.start())
    explorer.run()


if __name__ == "__main__":
    main()
