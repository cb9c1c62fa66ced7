"""Titles and names of axes, which fit the figure at whatever size it is drawn."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from typing import Any

from matplotlib import rcParams
from matplotlib.font_manager import findfont
from matplotlib.text import Text

_GREEK = {r"\alpha": "α", r"\beta": "β", r"\kappa": "κ", r"\mu": "μ", r"\sigma": "σ"}
_SYMBOL = re.compile(rf"\$([a-z]|{'|'.join(map(re.escape, _GREEK))})(?:_\{{(\d+)\}})?\$")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_FORMULA = re.compile(r"(?<!\\)\$.+?(?<!\\)\$")

_MOST_LINES = 3
_FILL = 0.96  # The share of its room that a text may take.
_LEAST_UNBROKEN = 0.88  # A text that fits in type of this much of its size stays on one line.


class Caption(Text):
    """A text that wraps and shrinks to its `share` of the figure's width and height.

    It sets a lone symbol in italics where mathtext, which is slow, would take the same glyph.
    Either change lasts only while it is drawn or measured.
    """

    share: tuple[float, float]

    def draw(self, renderer: Any) -> None:
        """See ``Text.draw``."""
        self._as_shown(super().draw, renderer)

    def get_window_extent(self, renderer: Any = None, dpi: float | None = None) -> Any:
        """See ``Text.get_window_extent``."""
        return self._as_shown(super().get_window_extent, renderer, dpi)

    def _as_shown(self, method: Callable[..., Any], renderer: Any, *more: Any) -> Any:
        text, font = self.get_text(), self.get_fontproperties()
        style, size = font.get_style(), font.get_size_in_points()
        try:
            if (match := _SYMBOL.fullmatch(text)) and self._has_italics():
                number = (match[2] or "").translate(_SUBSCRIPTS)
                self.set_text(_GREEK.get(match[1], match[1]) + number)
                font.set_style("italic")
            elif text and self.get_visible():
                self._fit(renderer, text, size)
            return method(renderer, *more)
        finally:
            self.set_text(text)
            font.set_style(style)
            font.set_size(size)

    def _has_italics(self) -> bool:
        font = self.get_fontproperties()
        return (
            self.get_parse_math()
            and not self.get_usetex()
            and rcParams["mathtext.default"] in ("it", "normal")
            and font.get_math_fontfamily() == "dejavusans"
            and findfont(font).endswith("DejaVuSans.ttf")
        )

    def _fit(self, renderer: Any, text: str, size: float) -> None:
        figure: Any = self.figure
        side = int(self.get_rotation() == 90)
        # Unlike the figure's box, these corners keep their distance while it is cropped.
        start, end = figure.transSubfigure.transform([(0, 0), (1, 1)])[:, side]
        room = _FILL * self.share[side] * (end - start)
        if 2 * len(text) * size * figure.dpi / 72 < room:  # It fits wherever it stands.
            return
        box = Text.get_window_extent(self, renderer)
        middle = box.get_points()[:, side].mean()
        # The layout moves the text, so its lines follow from the size of the figure alone.
        usual = room * (0.85 if self.share[side] == 1 else 1)
        if box.size[side] * _LEAST_UNBROKEN > usual:
            self.set_text(self._wrapped(text, min(int(box.size[side] / usual) + 1, _MOST_LINES)))
            box = Text.get_window_extent(self, renderer)
        if start < middle < end:
            room = min(room, 2 * _FILL * min(middle - start, end - middle))
        if box.size[side] > room:
            self.get_fontproperties().set_size(max(size * room / box.size[side], 1))

    def _wrapped(self, text: str, count: int) -> str:
        """The text with its longest line broken evenly in `count`, but never inside a formula."""
        formulas = (self.get_parse_math() or self.get_usetex()) and "$" in text
        lines = text.split("\n")
        if formulas:
            lines = [_FORMULA.sub(lambda x: x[0].replace(" ", "\0"), line) for line in lines]
        longest = max(lines, key=len)
        # Only a script without spaces is broken anywhere.
        rules: dict[str, Any] = {"break_long_words": not formulas and " " not in longest}
        rules["break_on_hyphens"] = not formulas
        width = max(len(longest) // count, 12)
        while len(textwrap.wrap(longest, width, **rules)) > count:
            width += 1 + width // 30
        return "\n".join(textwrap.fill(line, width, **rules) for line in lines).replace("\0", " ")


def fit(text: Any, ax: Any = None) -> None:
    """Keep a text within the figure, and within the part of a grid that its axes have."""
    text.__class__, text.share = Caption, (1, 1)
    if ax is not None and (cell := ax.get_subplotspec()):
        grid = cell.get_gridspec()
        parts = (grid.get_width_ratios(), cell.colspan), (grid.get_height_ratios(), cell.rowspan)
        text.share = tuple(sum(sizes[span.start : span.stop]) / sum(sizes) for sizes, span in parts)
