"""Pictures, on Matplotlib.

Each function takes `ax`, passes further keywords on to its main artist, and returns a `Drawing`.
`ax` may be Axes, a Figure to put axes in, None for a new pyplot figure, or ``"offscreen"`` for a
figure that pyplot knows nothing of.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
