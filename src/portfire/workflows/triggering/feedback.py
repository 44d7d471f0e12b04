"""Notices a workflow that feeds itself through an output that is not known to be one.

Files that arrive during runs prove nothing, as steady traffic does that too. So after a round of runs that
were mostly fed in that way, none is started for a while. Traffic goes on, and a loop falls silent.
"""

from bisect import bisect_left

ROUND = 8
SILENCES = 3


class Feedback:
    def __init__(self, shortest_rest: float) -> None:
        self._shortest_rest = shortest_rest
        self._live: dict[str, float] = {}
        self._ended = 0
        self._unfed: list[float] = []
        """When those runs of this round ended during which no file can have arrived."""
        self._round = ROUND
        self._began = 0.0
        self._last_end = self._last_arrival = float("-inf")
        self._rest: float | None = None
        self._silences = 0

    @property
    def looping(self) -> bool:
        return self._silences >= SILENCES

    def started(self, run: str, now: float) -> None:
        if not self._live and not self._ended:
            self._began = now
        self._live[run] = now

    def ended(self, run: str, now: float) -> None:
        if (start := self._live.pop(run, None)) is not None:
            self._last_end = now
            self._ended += 1
            if self._last_arrival < start:
                self._unfed.append(now)

    def arrived(self, earliest: float, now: float) -> None:
        """A file was written at some moment between these."""
        self._last_arrival = now
        if self._live or self._last_end >= earliest:
            del self._unfed[bisect_left(self._unfed, earliest) :]
        else:
            # Each false alarm halves how often a busy workflow is held up.
            self._next_round(silences=0, length=self._round * (2 if self._rest else 1))

    def holds(self, now: float) -> bool:
        """Whether the next run must wait."""
        if self._rest is None and self._ended >= self._round:
            if 2 * len(self._unfed) <= self._ended:
                self._rest = max((self._last_end - self._began) / 2, self._shortest_rest)
            else:
                self._next_round(silences=0, length=self._round)
                self._began = now
        if self._rest and not self._live and now >= self._last_end + self._rest:
            self._next_round(self._silences + 1, ROUND)
        return self._rest is not None or self.looping

    def _next_round(self, silences: int, length: int) -> None:
        self._ended, self._unfed, self._rest = 0, [], None
        self._silences, self._round = silences, length
