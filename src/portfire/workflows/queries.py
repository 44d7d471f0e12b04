"""What a SQL step's file needs, read with the runner's own splitter."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from portfire.driver.steps import statements
from portfire.driver.steps.mistakes import Mistake
from portfire.driver.steps.statements import Statement, Token
from portfire.errors import InvalidInput, did_you_mean
from portfire.workflows.inspection import ADDS_TO_APPLICATION, adding

_BEFORE_A_VALUE = {*"=<>(,|+*/-", "SELECT", "WHERE", "AND", "OR", "LIKE", "LIMIT", "WHEN", "THEN", "ELSE"}
"""After anything else, a colon may belong to a struct's type or to a path into JSON."""


def read_script(text: str, known: Collection[str], file: str) -> list[Statement]:
    try:
        script = statements.split(text)
        for statement in script:
            statement.filled(dict.fromkeys(known, ""))
    except Mistake as mistake:
        raise InvalidInput(f"{file}: {mistake}") from None
    if not script:
        raise InvalidInput(f"{file}: holds no statement")
    for words in (list(_words(statement)) for statement in script):
        for before, word in pairwise(words):
            name = re.fullmatch(r":([A-Za-z_]\w*)", word.text)
            if name and name[1] not in known and before.text.upper() in _BEFORE_A_VALUE:
                hint = did_you_mean(name[1], known)
                raise InvalidInput(f"{file}: line {word.line}: {word.text} is not a parameter{hint}")
    return script


def names_in(script: list[Statement]) -> set[str]:
    """What may be the names of parameters, whether bound or inside quotes."""
    words = (word.text for statement in script for word in _words(statement))
    quoted = {name for word in words for name in re.findall(r"\$\{(\w+)\}", word)}
    return quoted.union(*(statement.markers for statement in script))


def shared_by(script: list[Statement], file: str) -> str | None:
    """Why the statements cannot share an application."""
    for statement in script:
        if added := ADDS_TO_APPLICATION.match(" ".join(word.text for word in _words(statement))):
            return f"{file}:{statement.line} {adding(added)}"
    return None


def _words(statement: Statement) -> Iterator[Token]:
    return (token for token in statement.tokens if token.kind not in ("space", "comment"))
