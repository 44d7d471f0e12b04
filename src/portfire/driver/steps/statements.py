"""Reads a SQL file's text as far as is needed to split it, and to fill in its quoted paths."""

from __future__ import annotations

import json
import re
from typing import Iterator, Mapping, NamedTuple

from portfire.driver.steps.mistakes import Mistake

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*)
    |(?P<raw>[rR]'[^']*'|[rR]"[^"]*"|\$\$.*?\$\$)
    |(?P<string>'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")
    |(?P<name>`[^`]*`)
    |(?P<unclosed>['"`])
    |(?P<space>\s+)
    |(?P<other>\$\{\w+\}|::|:?\w+|.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*(?!\+)|\*/")
_PLACE = re.compile(r"\$\{(\w+)\}")
_UNCOUNTED_ENDS = ("IF", "WHILE", "LOOP", "REPEAT", "FOR")


class Token(NamedTuple):
    kind: str
    text: str
    line: int


class Statement(NamedTuple):
    tokens: list[Token]

    @property
    def line(self) -> int:
        return next(token.line for token in self.tokens if token.kind not in ("space", "comment"))

    @property
    def markers(self) -> set[str]:
        """What may be the names of its parameters."""
        return {token.text[1:] for token in self.tokens if token.kind == "other" and token.text[0] == ":"}

    def filled(self, values: Mapping[str, object], has_escapes: bool = True) -> str:
        """Its text, with each `${name}` inside quotes replaced by that value, which cannot end the quotes."""
        return "".join(_filled(token, values, has_escapes) for token in self.tokens).strip()


def split(text: str) -> list[Statement]:
    """A block from BEGIN to END, as Spark 4 has them, is one statement."""
    statements: list[Statement] = []
    tokens: list[Token] = []
    words: list[str] = []
    for token in _tokens(text):
        if token.text == ";" and not _is_open_block(words):
            statements += [Statement(tokens)] if words else []
            tokens, words = [], []
            continue
        tokens.append(token)
        if token.kind not in ("space", "comment"):
            words.append(token.text.upper())
    return statements + ([Statement(tokens)] if words else [])


def _is_open_block(words: list[str]) -> bool:
    if words[:1] != ["BEGIN"] or words[1:2] == ["TRANSACTION"] or len(words) == 1:
        return False
    depth = 0
    for before, word, after in zip(["", *words], words, [*words[1:], ""]):
        if before != ".":
            depth += word == "BEGIN" or (word == "CASE" and before != "END")
            depth -= word == "END" and after not in _UNCOUNTED_ENDS
    return depth > 0


def _tokens(text: str) -> Iterator[Token]:
    start, line = 0, 1
    while match := _TOKEN.match(text, start):
        end = _comment_end(text, start, line) if match[0] == "/*" else match.end()
        if match.lastgroup == "unclosed":
            raise Mistake(f"line {line}: a {match[0]} is never closed")
        yield Token(match.lastgroup or "", text[start:end], line)
        start, line = end, line + text.count("\n", start, end)


def _comment_end(text: str, start: int, line: int) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(text, start + 2):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise Mistake(f"line {line}: a /* is never closed")


def _filled(token: Token, values: Mapping[str, object], has_escapes: bool) -> str:
    def quoted(place: re.Match[str]) -> str:
        name = place[1]
        if name not in values:  # Spark would put nothing there
            raise Mistake(f"line {token.line}: {place[0]} is not one of the run's parameters")
        value = values[name]
        text = value if isinstance(value, str) else json.dumps(value)
        if token.kind == "other":
            raise Mistake(f"line {token.line}: write :{name}, or IDENTIFIER(:{name}) for a table or column")
        # An odd backslash before it would pair with the value's first character.
        is_escaped = len(token.text[: place.start()]) - len(token.text[: place.start()].rstrip("\\"))
        if token.kind == "string" and has_escapes and not is_escaped % 2:
            return re.sub(r"""['"\\$\x00-\x1f{]""", lambda found: f"\\u{ord(found[0]):04x}", text)
        if re.search(r"[${]" if token.kind == "name" else r"""['"\\${]""", text):
            raise Mistake(
                f"line {token.line}: the value of {name} holds characters that cannot be quoted here"
            )
        return text.replace("`", "``") if token.kind == "name" else text

    return token.text if token.kind == "comment" else _PLACE.sub(quoted, token.text)
