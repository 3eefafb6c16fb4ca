"""Places in a reply, written like `cursor.firstBatch[0]._id`. `[]` is each item, and `$` the whole reply."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

# None stands for `[]`.
Steps = tuple[str | int | None, ...]

_NAME = r'[^.\[\]"]+'
_STEP = re.compile(rf'\.({_NAME})|\[([0-9]{{0,9}})\]|\[("(?:[^"\\]|\\.)*")\]')


@cache
def steps_of(text: str) -> Steps:
    """Raises ValueError unless `text` is a path."""
    if text == "$":
        return ()
    rest = text if text.startswith("[") else f".{text}"
    if _STEP.sub("", rest):
        raise ValueError(text)
    return tuple(
        name or (json.loads(quoted) if quoted else int(index) if index else None)
        for name, index, quoted in _STEP.findall(rest)
    )


def text_of(steps: Steps) -> str:
    return "".join(map(_step_text, steps)).removeprefix(".") or "$"


def _step_text(step: str | int | None) -> str:
    if isinstance(step, str):
        return f".{step}" if re.fullmatch(_NAME, step) and step != "$" else f"[{json.dumps(step)}]"
    return "[]" if step is None else f"[{step}]"


def covers(steps: Steps, place: Steps) -> bool:
    """Whether `place` is one of those that `steps` lead to."""
    return len(steps) == len(place) and all(
        step == other or (step is None and type(other) is int) for step, other in zip(steps, place, strict=True)
    )


def values_at(value: Any, steps: Steps) -> Iterator[Any]:
    if not steps:
        yield value
        return
    step, rest = steps[0], steps[1:]
    if type(value) is dict and step in value:
        yield from values_at(value[step], rest)
    elif type(value) is list and not isinstance(step, str):
        for item in value if step is None else value[step : step + 1]:
            yield from values_at(item, rest)
