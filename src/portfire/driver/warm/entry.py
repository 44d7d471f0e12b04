"""The application that spark-submit is given in place of a job's."""

import os
import runpy
import sys

if __name__ == "__main__":
    del sys.path[: not getattr(sys.flags, "safe_path", False)]  # this folder, whose modules are not top-level
    runpy.run_path(os.path.join(os.path.dirname(__file__), os.pardir, "bootstrap.py"))
    from portfire.driver.warm.folder import EngineFolder

    if sys.argv[1] == "host":
        from portfire.driver.warm.host import serve

        serve(EngineFolder(sys.argv[2]), float(sys.argv[3]))
    else:
        from portfire.driver.warm.loans import lend

        lend(EngineFolder(sys.argv[2]))
