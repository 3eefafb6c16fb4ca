"""Durations as people write and read them."""

import contextlib
import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONG_UNITS = {"sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h", "day": "d"}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"


def parse_duration(text: str) -> float:
    """Seconds in `90`, `0.5s`, `1h30m`, `1h 30min` or `01:30:00`. Raises ValueError."""
    cleaned = text.strip().lower()
    if len(cleaned) < 100:
        if re.fullmatch(rf"(?:[0-9]+:){{0,2}}{_NUMBER}", cleaned):
            return _clock_seconds(cleaned)
        if re.fullmatch(rf"(?:{_NUMBER} *[a-z]+ *)+", cleaned):
            with contextlib.suppress(KeyError):
                return _unit_seconds(cleaned)
    raise ValueError(f"{text!r} is not a duration such as 90, 0.5s, 10m, 1h30m or 01:30:00")


def _clock_seconds(text: str) -> float:
    seconds = 0.0
    for part in text.split(":"):
        seconds = seconds * 60 + float(part)
    return seconds


def _unit_seconds(text: str) -> float:
    """The seconds in `1h 30min`. An unknown unit raises KeyError."""
    seconds = 0.0
    for number, word in re.findall(rf"({_NUMBER}) *([a-z]+)", text):
        unit = _LONG_UNITS.get(word.removesuffix("s"), word)
        seconds += float(number) * _UNITS[unit]
    return seconds


def show_duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s"
    return f"{minutes // 60} h {minutes % 60} min"
