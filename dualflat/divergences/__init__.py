"""f-divergences between distributions, and their invariance under maps.

Names load on first use, since only maps need SymPy. ``__init__.pyi`` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
