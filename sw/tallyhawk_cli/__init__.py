"""Tallyhawk's command line and its reports. `__init__.pyi` lists the commands that are functions too."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
