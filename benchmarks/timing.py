"""Takes turns between contenders, so that a change in the machine's speed falls on all alike."""

import time
from dataclasses import dataclass
from statistics import median


def medians(rounds, *contenders):
    """Each contender returns the seconds that it took. A first round, which fills caches, is dropped."""
    samples = [[] for _ in contenders]
    for first in range(rounds + 1):  # each round starts with another
        for turn in range(first, first + len(contenders)):
            samples[turn % len(contenders)].append(contenders[turn % len(contenders)]())
    return [median(each[1:]) for each in samples]


def timed(function, *args):
    def contender():
        start = time.perf_counter()
        function(*args)
        return time.perf_counter() - start

    return contender


@dataclass
class Comparison:
    what: str
    seconds: float
    baseline: float
    faster_by: float | None = None
    """The target, as the least speed-up."""
    slower_by: float | None = None
    """The target, as the most slow-down."""

    @property
    def missed(self):
        ratio = self.seconds / self.baseline
        return ratio > (self.slower_by or float("inf")) or 1 / ratio < (self.faster_by or 0)

    def __str__(self):
        ratio = self.seconds / self.baseline
        shown = f"{ratio:.2f}x the time" if self.slower_by else f"{1 / ratio:.1f}x faster"
        target = (
            f"at most {self.slower_by}x" if self.slower_by else f"{self.faster_by}x" if self.faster_by else ""
        )
        times = (f"{seconds * 1000:,.0f} ms" for seconds in (self.seconds, self.baseline))
        return f"| {' | '.join([self.what, *times, shown, target + ' MISSED' * self.missed])} |"


@dataclass
class Figure:
    """One that is not a time beside another."""

    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    measured: str = ""
    baseline: str = ""
    """With these two, `value` is their ratio."""

    @property
    def missed(self):
        return self.value > (self.at_most or float("inf")) or self.value < (self.at_least or 0)

    def __str__(self):
        value = f"{self.value:,.{int(self.value < 100)}f}{self.unit}"
        limits = {"at most": self.at_most, "at least": self.at_least}
        target = "".join(f"{words} {limit:,}{self.unit}" for words, limit in limits.items() if limit)
        cells = [self.measured, self.baseline, value] if self.measured else [value, self.baseline, ""]
        return f"| {' | '.join([self.what, *cells, target + ' MISSED' * self.missed])} |"
