"""How a request to the API server fails, in the terms that decide what to do next."""

import msgspec
from msgspec import Struct

from portfire.errors import PortfireError


class KubeError(PortfireError):
    """Unless a subclass says otherwise, the request had no effect, and would fail again."""

    status = 0
    reason = ""
    transient = False
    """The same request may well succeed later."""
    maybe_applied = False
    """The server may have carried it out all the same."""
    retry_after = 0.0


class Unreachable(KubeError):
    """No connection was made, so nothing was sent."""

    transient = True


class NoReply(KubeError):
    transient = maybe_applied = True


class _Status(Struct):
    message: str = ""
    reason: str = ""
    code: int = 500


class ApiError(KubeError):
    """The answer of the server, or of a proxy before it."""

    def __init__(self, body: bytes, status: int | None = None, retry_after: str = "") -> None:
        try:
            told = msgspec.json.decode(body, type=_Status)
        except (msgspec.DecodeError, UnicodeDecodeError):
            told = _Status()
        self.status = status or told.code
        self.reason = told.reason
        self.maybe_applied = self.status >= 500 or self.status == 408
        self.transient = self.maybe_applied or self.status == 429
        self.retry_after = min(float(retry_after), 60) if retry_after.isdecimal() else 0
        text = told.message or f"HTTP {self.status} {' '.join(body[:200].decode(errors='replace').split())}"
        super().__init__(f"the cluster rejects the credentials: {text}" if self.status == 401 else text)
