"""Compare heavy-tailed distributions with regularised divergences.

The public names are in `__init__.pyi`. Each loads on first use, so that importing the package
costs neither numba nor SymPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
