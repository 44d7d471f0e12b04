"""What an attempt must remember across the server's death."""

import msgspec
from msgspec import Struct

from portfire.scheduling.reports import Outcome
from portfire.targets.base import Attempt


class Checkpoint(Struct, omit_defaults=True):
    pod: str = ""
    container: str = ""
    supports: dict[str, str] = {}
    """By path, the uid of each that is known to be the attempt's, or nothing for one that may be."""
    since: str = ""
    """Saved before the pod is asked for: a version of the cluster's pods that is from before the pod."""
    uid: str = ""
    """The pod's. An attempt that has had a pod never gets another."""
    owned: bool = False
    """The supports have been given to the pod."""
    outcome: Outcome | None = None
    doomed: bool = False
    """The pod is about to be deleted, and with it the evidence of the outcome."""

    @staticmethod
    def of(attempt: Attempt) -> "Checkpoint":
        return msgspec.convert(attempt.checkpoint, Checkpoint)

    async def save(self, attempt: Attempt) -> None:
        await attempt.save(msgspec.to_builtins(self))
