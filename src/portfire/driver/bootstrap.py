"""Makes `portfire` importable in a driver's Python, and none of the packages that are installed beside it.

An entry script one folder below this one starts with

    runpy.run_path(os.path.join(os.path.dirname(__file__), os.pardir, "bootstrap.py"))
"""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location

if "portfire" not in sys.modules:
    _package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    _spec = spec_from_file_location("portfire", os.path.join(_package, "__init__.py"))
    assert _spec and _spec.loader
    sys.modules["portfire"] = module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules["portfire"])
