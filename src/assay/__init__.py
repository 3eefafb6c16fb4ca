"""assay runs tests that treat a program as a black box.

`__init__.pyi` lists the public API. Each name is imported on first use, which keeps the command quick to start.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
