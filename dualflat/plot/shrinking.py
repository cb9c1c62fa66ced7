"""Sets of texts in one size of type, as large as the boxes that hold them allow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from matplotlib.text import Text
from matplotlib.transforms import Transform

_LETTER, _LINE = 0.62, 1.1  # A digit's width and a line's height, in units of the type's size.


class Shrinking(Text):
    """A text whose size follows a box whenever it is drawn or measured. See `shrink`."""

    box: Transform
    ems: tuple[float, float]
    sizes: tuple[float, float]
    page: Any = None

    def draw(self, renderer: Any) -> None:
        """See ``Text.draw``."""
        if self._resize():
            super().draw(renderer)

    def _get_layout(self, renderer: Any) -> Any:
        self._resize()  # A legend measures its texts by this alone.
        return super()._get_layout(renderer)  # type: ignore[misc]

    def set_fontsize(self, fontsize: Any) -> None:
        """A size that the user chooses stays."""
        self.__class__ = Text  # type: ignore[assignment]
        self.set_fontsize(fontsize)

    def set_fontproperties(self, fp: Any) -> None:
        """So does a font."""
        self.__class__ = Text  # type: ignore[assignment]
        self.set_fontproperties(fp)

    def _resize(self) -> bool:
        figure: Any = self.figure
        (x0, y0), (x1, y1) = self.box.transform([(0, 0), (1, 1)]) * 72 / figure.dpi
        size = min(abs(x1 - x0) / self.ems[0], abs(y1 - y0) / self.ems[1], self.sizes[1])
        # Text that grew after the layout had left room for it would run off the page.
        page = figure.transSubfigure.get_matrix().diagonal().tolist()
        if self.get_in_layout() and page == self.page:
            size = min(size, self.get_fontproperties().get_size_in_points())
        self.page = page
        self.get_fontproperties().set_size(max(size, 1))
        return bool(size >= self.sizes[0])


def shrink(texts: Sequence[Any], box: Transform, least: float = 0) -> None:
    """Fit each text to the unit square under `box`, and leave them out below `least` points."""
    length = _LETTER * max((len(text.get_text()) for text in texts), default=0) + 0.3
    for text in texts:
        text.sizes = least, text.get_fontsize()
        text.ems = (_LINE, length) if text.get_rotation() == 90 else (length, _LINE)
        text.__class__, text.box = Shrinking, box
