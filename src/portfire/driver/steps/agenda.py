"""Which try of which step may start. No I/O and no clock."""

from __future__ import annotations

from typing import Callable, Iterator, Mapping

from portfire.driver.protocol import Order, Report

_LOST = "its result was not saved, and ended with its driver"
_CUT_OFF = "cut off when its driver ended"


def inputs_of(order: Order) -> Iterator[str]:
    for each in order["inputs"]:
        yield from [each] if isinstance(each, str) else each


class Agenda:
    def __init__(self, orders: list[Order]) -> None:
        """Each order comes after all that it depends on."""
        self.orders = {order["name"]: order for order in orders}
        self.dependants: dict[str, list[str]] = {name: [] for name in self.orders}
        self.takers: dict[str, list[str]] = {name: [] for name in self.orders}
        """The steps that are given each one's result."""
        self._unmet: dict[str, set[str]] = {}
        for name, order in self.orders.items():
            taken = {each for each in inputs_of(order) if each in self.orders}
            self._unmet[name] = taken.union(order["after"])
            for each in self._unmet[name]:
                self.dependants[each].append(name)
            for each in taken:
                self.takers[each].append(name)
        self.open = set(self.orders)
        """The steps that are running, or may yet."""
        self.failed = False
        self.put_off = False
        """Whether a step has tries left that need a new application."""
        self.rested_at = 0.0
        """When the last pause before a retry ends."""
        self._next = {name: order["first_try"] for name, order in self.orders.items()}
        self._last = {name: order["last_try"] for name, order in self.orders.items()}
        self.due = {name: 0.0 for name, unmet in self._unmet.items() if not unmet}
        """When each step that waits for no other may start."""

    def resume(self, earlier: Callable[[str, int], Mapping[int, Report | None]]) -> list[Report]:
        """Takes in the tries that the ledger holds, and returns the reports to make of them."""
        ends = {
            name: [
                end or Report(event="failed", step=name, number=number, message=_CUT_OFF)
                for number, end in earlier(name, order["first_try"]).items()
            ]
            for name, order in self.orders.items()
        }
        done: set[str] = set()
        for name in reversed(self.orders):
            if ends[name] and ends[name][-1]["event"] == "succeeded":
                wanted = not (self.takers[name] and done.issuperset(self.takers[name]))
                if not (ends[name][-1].get("held") and wanted):
                    done.add(name)
        reports = []
        for name, order in self.orders.items():
            if not ends[name]:
                continue
            latest = ends[name][-1]
            self._next[name] = latest["number"] + 1
            if name in done:
                self._succeed(name)
            elif order.get("asked"):
                self._last[name] = max(self._last[name], self._next[name])
            elif self._next[name] > self._last[name]:
                if latest["event"] == "succeeded":
                    latest.update({"event": "failed", "message": _LOST})
                self.failed = True
                self._drop(name)
            # A success whose result is gone is not one that the server can build on.
            reports += [end for end in ends[name] if end["event"] == "failed"]
            reports += [latest] if name in done else []
        return reports

    def ready(self, now: float) -> list[str]:
        return [name for name, due in self.due.items() if due <= now]

    def start(self, name: str) -> int:
        """The try's number."""
        del self.due[name]
        self._next[name] += 1
        return self._next[name] - 1

    def ended(self, report: Report, now: float, again_here: bool) -> None:
        name = report["step"]
        if report["event"] == "succeeded":
            self._succeed(name)
            return
        if self._next[name] <= self._last[name]:
            due = now + self.orders[name]["retry_interval"]
            self.rested_at = max(self.rested_at, due)
            if again_here:
                self.due[name] = due
                return
            self.put_off = True
        self.failed = True
        self._drop(name)

    def with_prerequisites(self, names: set[str]) -> set[str]:
        found = set(names)
        for name in reversed(self.orders):
            if name in found:
                found |= self._unmet[name]
        return found

    def _succeed(self, name: str) -> None:
        self.open.discard(name)
        self.due.pop(name, None)
        for dependant in self.dependants[name]:
            self._unmet[dependant].discard(name)
            if not self._unmet[dependant] and dependant in self.open:
                self.due[dependant] = 0

    def _drop(self, name: str) -> None:
        lost = [name]
        while lost:
            name = lost.pop()
            if name in self.open:
                self.open.remove(name)
                self.due.pop(name, None)
                lost += self.dependants[name]
