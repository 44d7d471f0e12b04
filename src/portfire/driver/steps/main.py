"""The file that spark-submit is given. It may be a copy, far from its package."""

import os
import runpy
import sys

if __name__ == "__main__":
    _bootstrap = os.path.join(os.path.dirname(__file__), os.pardir, "bootstrap.py")
    if os.path.exists(_bootstrap) and __file__.endswith(os.path.join("driver", "steps", "main.py")):
        runpy.run_path(_bootstrap)
    # Otherwise the package is in the bundle, which is on the path. This file's neighbours are not to be.
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.devnull

    from portfire.driver.protocol import from_arguments
    from portfire.driver.steps.runner import carry_out

    sys.exit(carry_out(from_arguments(sys.argv[1:])))
