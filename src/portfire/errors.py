"""The errors that reach users as a message, never as a traceback."""

from collections.abc import Iterable


class PortfireError(Exception):
    """A failure whose message names its cause."""


class InvalidInput(PortfireError):
    """A job, file or option that cannot be accepted as it is."""


class NoSuchJob(PortfireError):
    def __init__(self, job_id: str) -> None:
        super().__init__(f"there is no job {job_id!r}; `portfire jobs` lists them")


class NoSuchRun(NoSuchJob):
    def __init__(self, run_id: str) -> None:
        PortfireError.__init__(self, f"there is no run {run_id!r}; `portfire workflow runs` lists them")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `word` was most likely meant to be, whatever its letter case."""
    from difflib import get_close_matches

    by_folded = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing."""
    match = nearest(word, known)
    return f"; did you mean {match}?" if match else ""
