"""Spark sizes, Kubernetes quantities and durations. They look alike and are not: `1m` is a mebibyte,
a thousandth and a minute. Each parser raises ValueError with what it expected."""

import re
from fractions import Fraction

MIB = 1 << 20

_SPARK_UNITS = {"b": 1} | {
    letter + tail: 1024**power for power, letter in enumerate("kmgtp", 1) for tail in ("", "b", "i", "ib")
}
_QUANTITY_UNITS = (
    {"": Fraction(1)}
    | {letter: Fraction(1, 1000**power) for power, letter in enumerate("mun", 1)}
    | {letter: Fraction(1000**power) for power, letter in enumerate("kMGTPE", 1)}
    | {f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)}
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def spark_bytes(text: str, default_unit: int) -> int:
    match = re.fullmatch(r"([0-9]{1,18})([a-z]*)", text.strip().lower())
    if not match or (match[2] and match[2] not in _SPARK_UNITS):
        raise ValueError("a whole Spark size such as 512m or 4g")
    return int(match[1]) * _SPARK_UNITS.get(match[2], default_unit)


def quantity(text: str) -> Fraction:
    match = re.fullmatch(r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:([eE][+-]?[0-9]{1,2})|(\w*))", text)
    if not match or (match[3] or "") not in _QUANTITY_UNITS:
        raise ValueError("a Kubernetes quantity such as 500m, 2 or 4Gi")
    return Fraction(match[1] + (match[2] or "")) * _QUANTITY_UNITS[match[3] or ""]


def seconds(text: str) -> float:
    """`90`, `90s`, `1.5h` or `1h30m`."""
    part = r"([0-9]{1,9}(?:\.[0-9]+)?) ?(ms|min|[smhd]|$)"
    text = text.strip().lower()
    if not re.fullmatch(f"(?:{part}){{1,5}}", text):
        raise ValueError("a duration such as 90s, 15m or 2h")
    return sum(float(number) * _SECONDS.get(unit, 1) for number, unit in re.findall(part, text))


def show_seconds(duration: float) -> str:
    minutes, rest = divmod(round(duration), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
