"""What starts the runs of a deployed workflow."""

from msgspec import Struct


class Trigger(Struct, omit_defaults=True, rename="camel"):
    cron: str | None = None
    files: str | None = None
