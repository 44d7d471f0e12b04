"""The `portfire` command. Start-up is most of its time, so what only some runs need is imported late."""

import gc

# What is imported stays for good, so no time is spent on looking for garbage in it, now or at exit.
gc.disable()
from portfire.cli.main import main  # noqa: E402

gc.freeze()
gc.enable()

__all__ = ["main"]
