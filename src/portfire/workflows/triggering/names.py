"""Which names a trigger takes, and which mark others as complete. Paths are relative to its place."""

import re
from collections.abc import Collection, Iterator
from fnmatch import translate

from portfire.workflows.triggers import Trigger

_TEMPORARY = re.compile(
    r"[._~]|#.*#\Z|(lost\+found|thumbs\.db|desktop\.ini)\Z"
    r"|.*(~|\.(tmp|temp|part|partial|filepart|crdownload|download|inprogress|swp|crc|_copying_))\Z",
    re.IGNORECASE | re.DOTALL,
)
_USUAL_MARKERS = ("*.done", "_SUCCESS")
_UNREADABLE = re.compile(r"[*?\[\]{}\\:\udc80-\udcff]")
"""Hadoop expands the wildcards, takes a colon for a scheme's, and has no way to name bytes."""


def is_temporary(name: str) -> bool:
    return bool(_TEMPORARY.match(name))


def spark_can_read(path: str) -> bool:
    """A colon does harm only in the name of a local file, from which that of its checksum is made."""
    folder, _, name = path.rpartition("/")
    return not _UNREADABLE.search(folder.replace(":", "") + name if path[0] == "/" else path.replace(":", ""))


def readable_name(name: str) -> str:
    """`a[1].csv` gives `a%5B1%5D.csv`."""
    return _UNREADABLE.sub(lambda odd: f"%{ord(odd[0]) & 0xFF:02X}", name)


def shown(path: str) -> str:
    """Text that JSON can carry, whatever bytes the name has."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def folders_of(path: str) -> Iterator[str]:
    """`a/b/c` gives `a/b` and `a`."""
    while path := path.rpartition("/")[0]:
        yield path


class _Pattern:
    """One with no `/` is for a name at any depth. Letter case is ignored."""

    def __init__(self, text: str) -> None:
        parts = text.removesuffix("/").split("/")
        self._parts = [None if each == "**" else re.compile(translate(each), re.I) for each in parts]

    def matches(self, path: str) -> bool:
        if len(self._parts) == 1:
            return not self._parts[0] or bool(self._parts[0].match(path.rpartition("/")[2]))
        names, reached = path.split("/"), {0}
        for part in self._parts:
            if part:
                reached = {at + 1 for at in reached if at < len(names) and part.match(names[at])}
            elif reached:
                reached = set(range(min(reached), len(names) + 1))
        return len(names) in reached


class Selection:
    def __init__(self, trigger: Trigger, own: Collection[str]) -> None:
        """`own` are the files and folders that belong to the workflow."""
        self._wanted = _Pattern(trigger.pattern or "**")
        self._ignored = [_Pattern(each) for each in (*trigger.ignore, *(trigger.outputs or ()))]
        self._own = frozenset(own)
        self._stated = trigger.marker
        self._markers = (trigger.marker,) if trigger.marker else _USUAL_MARKERS
        forms = (re.escape(marker).replace(r"\*", ".+") for marker in self._markers)
        self._marker = re.compile("|".join(forms), re.DOTALL)

    def skips(self, path: str) -> bool:
        """For a file or a folder, whatever the folders above it are."""
        return (
            is_temporary(path.rpartition("/")[2])
            or path in self._own
            or any(pattern.matches(path) for pattern in self._ignored)
        )

    def takes_here(self, path: str) -> bool:
        """For a file in a folder that is not skipped."""
        return self._wanted.matches(path) and not self.skips(path) and not self.is_marker(path)

    def takes(self, path: str) -> bool:
        return self.takes_here(path) and not any(map(self.skips, folders_of(path)))

    def is_marker(self, path: str) -> bool:
        return bool(self._marker.fullmatch(path.rpartition("/")[2]))

    def markers(self, path: str) -> Iterator[str]:
        """Any of these says that the file is complete. One that the trigger states reaches further."""
        name = path.rpartition("/")[2]
        folder = path.removesuffix(name)
        for marker in self._markers:
            yield folder + marker.replace("*", name)
            if self._stated and "*" in marker and "." in name:
                yield folder + marker.replace("*", name.rpartition(".")[0])
            elif self._stated and "*" not in marker and folder:
                yield from (f"{above}/{marker}" for above in folders_of(folder[:-1]))
                yield marker
