"""What starts the runs of a deployed workflow."""

import posixpath
import re
from datetime import UTC
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import fields, replace

from portfire.errors import InvalidInput
from portfire.spec import units
from portfire.spec.files import BUCKET_SCHEMES

if TYPE_CHECKING:
    from portfire.spec.cron import Ticks

_OF_A_SCHEDULE = ("cron", "time_zone")
_LONGEST_PATTERN = 500
_MOST_IGNORED = 200


class Trigger(Struct, omit_defaults=True, rename="camel"):
    """A schedule, or a place in which files arrive."""

    cron: str | None = None
    time_zone: str | None = None
    files: str | None = None
    """A folder or a bucket's prefix. Once checked, it is absolute and has no `/` at its end."""
    pattern: str | None = None
    ignore: list[str] = []
    outputs: list[str] | None = None
    """What the runs write within `files`. If it is not stated, it is inferred."""
    marker: str | None = None
    """The name of the file that says that another is complete. `*` stands for the other's name."""
    unchanged_for: str | None = None
    poll_every: str | None = None
    existing: bool = False
    """Whether the files that are there when it is first deployed get runs too."""

    @property
    def in_bucket(self) -> bool:
        return not (self.files or "/").startswith("/")

    @property
    def quiet_seconds(self) -> float:
        """How long a file must be seen not to change. An object appears only once it is whole."""
        return units.seconds(self.unchanged_for or ("0" if self.in_bucket else "10s"))

    @property
    def poll_seconds(self) -> float:
        return units.seconds(self.poll_every or ("10s" if self.in_bucket else "250ms"))

    def ticks(self, where: str = "") -> "Ticks":
        from portfire.spec import cron

        names = (f"{where}cron", f"{where}timeZone")
        ticks, notes = cron.parse(self.cron or "", self.time_zone or "", UTC, names)
        if notes:
            raise InvalidInput(f"{where}cron and timeZone name different zones")
        return ticks


def checked(trigger: Trigger, name: str, workflow_folder: str, where: str) -> Trigger:
    """The trigger with its place made absolute. `where` names the workflow's file, for messages."""
    at = f"{where}: triggers.{name}"
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}", name):
        raise InvalidInput(f"{at[:300]} needs a name of at most 63 letters, digits, `_`, `.` and `-`")
    if (trigger.cron is None) == (trigger.files is None):
        raise InvalidInput(f"{at} needs either cron or files")
    scheduled = trigger.cron is not None
    for field in fields(trigger):
        if (
            getattr(trigger, field.name) != getattr(Trigger(), field.name)
            and (field.name in _OF_A_SCHEDULE) != scheduled
        ):
            raise InvalidInput(
                f"{at}.{field.encode_name} has no effect with {'cron' if scheduled else 'files'}"
            )
    if scheduled:
        if trigger.time_zone == "Local" or "TZ=Local" in (trigger.cron or ""):
            raise InvalidInput(
                f"{at} needs the name of a time zone, such as Europe/Berlin, in place of Local"
            )
        trigger.ticks(f"{at}.")
        return trigger
    _check_durations(trigger, at)
    _check_names(trigger, at)
    return replace(trigger, files=_place(trigger.files or "", workflow_folder, f"{at}.files"))


def _check_durations(trigger: Trigger, at: str) -> None:
    for field, text in (("unchangedFor", trigger.unchanged_for), ("pollEvery", trigger.poll_every)):
        try:
            if text is not None and units.seconds(text) < 0.1 and field == "pollEvery":
                raise ValueError("at least 100ms")
        except ValueError as expected:
            raise InvalidInput(f"{at}.{field} is {text!r:.200}, but must be {expected}") from None


def _check_names(trigger: Trigger, at: str) -> None:
    from portfire.workflows.triggering.names import is_temporary

    skipped = [("ignore", each) for each in trigger.ignore] + [
        ("outputs", each) for each in trigger.outputs or ()
    ]
    if len(skipped) > _MOST_IGNORED:
        raise InvalidInput(f"{at} has more than the limit of {_MOST_IGNORED} patterns in ignore and outputs")
    for field, pattern in [("pattern", trigger.pattern), *skipped]:
        if pattern is None:
            continue
        if len(pattern) > _LONGEST_PATTERN:
            raise InvalidInput(f"{at}.{field} is longer than the limit of {_LONGEST_PATTERN} characters")
        if "://" in pattern or {"", ".", ".."} & {*pattern.removesuffix("/").split("/")}:
            raise InvalidInput(f"{at}.{field} is {pattern!r}, but must be a name or a path within files")
        if "{" in pattern:
            raise InvalidInput(f"{at}.{field} is {pattern!r}, but the only wildcards are *, **, ? and [...]")
    if trigger.pattern and trigger.pattern.endswith("/"):
        raise InvalidInput(f"{at}.pattern must match files; write {trigger.pattern}**")
    if trigger.pattern and any(map(is_temporary, trigger.pattern.split("/"))):
        raise InvalidInput(
            f"{at}.pattern is {trigger.pattern!r}, but hidden and temporary names start no run"
        )
    marker = trigger.marker
    if marker is not None and (marker == "*" or not re.fullmatch(r"(?=.)[^*/$]*\*?[^*/$]*", marker[:256])):
        raise InvalidInput(
            f"{at}.marker is {marker!r:.200}, but must be a name such as _SUCCESS,"
            " or one such as *.done in which * stands for the file's"
        )


def _place(text: str, folder: str, at: str) -> str:
    if not text.strip() or "\0" in text:
        raise InvalidInput(f"{at} must name a folder or a bucket's prefix")
    if "${" in text:
        raise InvalidInput(f"{at} is {text!r}, but cannot depend on a run")
    if re.search(r"[*?]", text):
        raise InvalidInput(f"{at} is {text!r}, but must name a folder; wildcards belong in pattern")
    if text.startswith("~"):
        raise InvalidInput(f"{at} is {text!r}, but ~ is not expanded; write the whole path")
    text = re.sub("^file:(//)?(?=/)", "", text)
    if not (uri := re.match("([A-Za-z][A-Za-z0-9+.-]*)://([^/]*)(.*)", text, re.DOTALL)):
        return posixpath.normpath(posixpath.join(folder, text))
    if uri[1].lower() not in BUCKET_SCHEMES:
        raise InvalidInput(f"{at} is on {uri[1]}, but must be a folder, or on {', '.join(BUCKET_SCHEMES)}")
    if not uri[2] or ":" in uri[2]:
        raise InvalidInput(f"{at} needs a bucket's name after {uri[1]}://, with no password or port")
    return f"{uri[1].lower()}://{uri[2]}{posixpath.normpath('/' + uri[3].lstrip('/'))}".rstrip("/")
