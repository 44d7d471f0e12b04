"""Lists a bucket's prefix again and again."""

from array import array
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import json

from portfire.engine.triggers.place import MAX_FILES, Place, Unreachable, too_many
from portfire.spec.masking import MASK, mask_text
from portfire.targets import buckets
from portfire.workflows.triggering.names import Selection
from portfire.workflows.triggering.settling import File

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

_PATIENCE = 20


class Bucket(Place):
    def __init__(self, uri: str, selection: Selection, access: bytes) -> None:
        self._uri = uri
        self._prefix = f"{uri}/".split("/", 3)[3]
        self._selection = selection
        self._access = json.decode(access, type=buckets.BucketAccess)
        self._known = array("q")
        self._markers: set[int] = set()

    @cached_property
    def _store(self) -> "ObjectStore":
        return buckets.connect(self._access, _PATIENCE)

    def changes(self, also: Collection[str] = (), thorough: bool = True) -> Iterator[File]:
        before, known, self._markers = set(self._known), array("q"), set[int]()
        for count, entry in enumerate(self._entries()):
            if count > MAX_FILES:
                raise too_many(self._uri)
            path = entry["path"].removeprefix(self._prefix)
            if self._selection.is_marker(path):
                self._markers.add(hash(path))
            elif entry["size"] and entry["path"].startswith(self._prefix):  # an empty one may be a folder
                stamp, moment = _stamp(entry), entry["last_modified"].timestamp()
                known.append(identity := hash((path, stamp, moment)))
                if (identity not in before or path in also) and self._selection.takes(path):
                    yield File(path, entry["size"], f"{stamp} {int(moment)}", stamp, moment, moment)
        self._known = known

    def marked(self, file: File) -> bool:
        """Its age does not matter: the object is whole, and tools that copy a folder upload in any order."""
        return any(hash(marker) in self._markers for marker in self._selection.markers(file.path))

    def stamp(self, path: str) -> str | None:
        with self._reaching():
            try:
                return _stamp(self._store.head(self._prefix + path))
            except FileNotFoundError:
                return None

    def _entries(self) -> Iterator["ObjectMeta"]:
        with self._reaching():
            for page in self._store.list(self._prefix or None, chunk_size=1000):
                yield from page

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each store, and each source of credentials, has errors of its own
            cause = buckets.cause(error)
            secret = (
                value for name, value in self._access.options.items() if name.endswith(("key", "secret"))
            )
            for value in filter(None, (*(self._access.keys or ()), *secret)):
                cause = cause.replace(value, MASK)
            raise Unreachable(
                f"cannot read {self._uri}: {' '.join(mask_text(cause).split())[:600]}"
            ) from None


def _stamp(entry: "ObjectMeta") -> str:
    """Without the time and the tag's quotes, in which a listing and a look at one object may differ."""
    return "{} {}".format(entry["size"], (entry["e_tag"] or "").strip('"'))
