"""Durations as people write and read them."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONG_UNITS = {"sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h", "day": "d"}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"


def parse_duration(text: str) -> float:
    """Seconds in `90`, `0.5s`, `1h30m`, `1h 30min` or `01:30:00`. Raises ValueError."""
    cleaned = text.strip().lower()
    if len(cleaned) < 100 and re.fullmatch(rf"(?:[0-9]+:){{0,2}}{_NUMBER}", cleaned):
        return float(sum(float(part) * 60**place for place, part in enumerate(reversed(cleaned.split(":")))))
    if len(cleaned) < 100 and re.fullmatch(rf"(?:{_NUMBER} *[a-z]+ *)+", cleaned):
        parts = [
            (float(number), _UNITS.get(_LONG_UNITS.get(unit.removesuffix("s"), unit)))
            for number, unit in re.findall(rf"({_NUMBER}) *([a-z]+)", cleaned)
        ]
        if all(scale for _, scale in parts):
            return sum(number * (scale or 0) for number, scale in parts)
    raise ValueError(f"{text!r} is not a duration such as 90, 0.5s, 10m, 1h30m or 01:30:00")


def show_duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
