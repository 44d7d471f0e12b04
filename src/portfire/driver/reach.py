"""Notices code that goes around pyspark into the JVM, where it could change anything."""

from __future__ import annotations

import re
import sys
from types import FrameType
from typing import Any, Callable

_TRUSTED = ("pyspark.", "portfire.driver.")
# py4j's collections inherit methods from the standard library's.
_MESSENGERS = ("py4j.", "collections.abc.", "_collections_abc.")
# By the first letter of py4j's commands: releasing, looking up a name, describing an exception, dir, help.
_HARMLESS_COMMANDS = "mrpdh"
_HARMLESS_METHODS = ("toString", "hashCode", "equals")
_FOREIGN_CODE = re.compile(
    r"(?i)\n(addJar|addArtifacts?|registerJava\w*)\n|(?<!\.)reflect(?![a-z])|java_method"
    r"|(add|using)(\s|\\[nr])+jars?\b"
)


def brings_foreign_code(command: str) -> bool:
    """Whether pyspark is being used to load a jar, or to call whichever class the job names."""
    return command[0] == "c" and bool(_FOREIGN_CODE.search(command))


def watch(callback: Callable[[str], None]) -> None:
    """Calls back before each such call, with the name of its method or class. Forked children inherit this.

    If the callback raises, the call is not made.
    """

    def inspect(command: str) -> None:
        if command[0] not in _HARMLESS_COMMANDS and not _is_trusted(sys._getframe()):
            name = _name(command)
            if name not in _HARMLESS_METHODS:
                callback(name)

    before_each_command(inspect)


def before_each_command(callback: Callable[[str], None]) -> None:
    """Calls back with the text of whatever this process is about to send to the JVM."""
    from py4j.java_gateway import GatewayClient

    send = GatewayClient.send_command

    def send_command(client: Any, command: str, *arguments: Any, **options: Any) -> Any:
        callback(command)
        return send(client, command, *arguments, **options)

    GatewayClient.send_command = send_command


def _is_trusted(frame: FrameType | None) -> bool:
    while frame:
        module = f"{frame.f_globals.get('__name__')}."
        if module != f"{__name__}." and not module.startswith(_MESSENGERS):
            return module.startswith(_TRUSTED)
        frame = frame.f_back
    return False


def _name(command: str) -> str:
    kind, first, second = [*command.split("\n", 3), "", ""][:3]
    return {"c": second, "S": second, "i": first, "j": "java_import"}.get(kind, "a field or an element")
