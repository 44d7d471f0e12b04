"""Lists a folder again and again, cheaply. It polls, as a network mount sends no events."""

import errno
import os
import stat
import time
from array import array
from collections.abc import Collection, Generator, Iterator
from typing import NamedTuple

from portfire.engine.triggers.place import MAX_FILES, Place, Unreachable, too_many
from portfire.workflows.triggering.names import Selection, shown
from portfire.workflows.triggering.settling import File

_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_TICK = 0.05
"""Two changes to a folder this close together may give it the same time."""
_NOT_TAKEN = 0


class _Listing(NamedTuple):
    """Hashes alone, so that a file that does not change costs 16 bytes."""

    stamp: str | None
    folders: list[str]
    names: "array[int]"
    stamps: "array[int]"


class Folder(Place):
    def __init__(self, root: str, selection: Selection) -> None:
        self._root = root.rstrip("/") + "/"
        self._selection = selection
        self._listings: dict[str, _Listing] = {}
        self._missed: set[str] = set()
        """Files that were asked for and not found. They are news if they come back, though unchanged."""

    def changes(self, also: Collection[str] = (), thorough: bool = True) -> Iterator[File]:
        self.problem, self.stirring = None, False
        listings, folders, count = {}, [""], 0
        while folders:
            folder = folders.pop()
            try:
                listing = listings[folder] = yield from self._list(folder, also, thorough)
            except OSError as error:
                if not folder:
                    raise self._unreachable(error) from None
                self._note(error)
                continue
            folders += listing.folders
            if (count := count + len(listing.names) + 1) > MAX_FILES:
                raise too_many(self._root)
        self._listings = listings
        if thorough:
            self._missed.clear()
        for path in also:
            if status := self._status(path):
                yield _file(path, status)
            else:
                self._missed.add(path)

    def marked(self, file: File) -> bool:
        """A marker that is older than the file's last write was for an earlier version."""
        markers = map(self._status, self._selection.markers(file.path))
        return any(marker and marker.st_ctime >= file.written for marker in markers)

    def stamp(self, path: str) -> str | None:
        try:
            os.stat(self._root)
        except OSError as error:
            raise self._unreachable(error) from None
        status = self._status(path)
        return _stamp(status) if status else None

    def _list(
        self, folder: str, left_out: Collection[str], thorough: bool
    ) -> Generator[File, None, _Listing]:
        before, status = self._listings.get(folder), os.stat(self._root + folder)
        if before and before.stamp == _stamp(status) and not thorough:
            return before
        self.stirring |= not before or before.stamp != _stamp(status)
        steady = abs(time.time() - status.st_ctime) > _TICK
        listing = _Listing(_stamp(status) if steady else None, [], array("q"), array("q"))
        known = dict(zip(before.names, before.stamps, strict=True)) if before else {}
        with os.scandir(self._root + folder) as entries:
            for entry in entries:
                path = folder + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if not self._selection.skips(path):
                        listing.folders.append(f"{path}/")
                    continue
                name = hash((entry.name, entry.inode()))
                stamp = was = known.get(name)
                if was is None and not self._selection.takes_here(path):
                    stamp = _NOT_TAKEN
                elif was is None or (thorough and was != _NOT_TAKEN):
                    if not (found := self._status(path)):
                        continue
                    stamp = hash((found.st_size, found.st_mtime_ns, found.st_ctime_ns))
                    if (stamp != was or path in self._missed) and path not in left_out:
                        yield _file(path, found)
                listing.names.append(name)
                listing.stamps.append(stamp or _NOT_TAKEN)
        return listing

    def _status(self, path: str) -> os.stat_result | None:
        """Of a plain file, or of the one that a link leads to."""
        try:
            status = os.stat(self._root + path)
        except OSError as error:
            self._note(error)
            return None
        return status if stat.S_ISREG(status.st_mode) else None

    def _note(self, error: OSError) -> None:
        if error.errno not in _GONE:
            self.problem = str(self._unreachable(error))

    def _unreachable(self, error: OSError) -> Unreachable:
        return Unreachable(f"cannot read {shown(error.filename or self._root)}: {error.strerror}")


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _file(path: str, status: os.stat_result) -> File:
    version = f"{status.st_size} {status.st_mtime_ns}"
    written = min(status.st_mtime, status.st_ctime)  # a copy may keep a time that is yet to come
    return File(path, status.st_size, version, _stamp(status), written, status.st_ctime)
