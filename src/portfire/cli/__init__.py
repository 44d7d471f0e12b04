"""The `portfire` command. Start-up is most of its time, so what only some runs need is imported late."""

from portfire.cli.main import main

__all__ = ["main"]
