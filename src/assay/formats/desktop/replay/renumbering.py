"""Checks follow the steps that they name, when steps are inserted or removed."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Mapping

from assay.formats.desktop.replay.plan_file import RecordedStep

# Quoted text is the application's, and is matched only to be passed over.
_STEPS = re.compile(r"\"(?:[^\"\\]|\\.)*\"|`[^`]*`|\b(steps? )(\d{1,6})(?:( (?:and|to) )(\d{1,6}))?", re.IGNORECASE)


def new_numbers(then: Mapping[int, str], now: Mapping[int, str]) -> dict[int, int]:
    """Each step's new number by its old one, from the titles. A step that was reworded where it stood is the same."""
    old, new = list(then), list(now)
    blocks = difflib.SequenceMatcher(None, list(then.values()), list(now.values()), autojunk=False).get_opcodes()
    numbers = {
        old[start + index]: new[new_start + index]
        for _, start, end, new_start, new_end in blocks
        if end - start == new_end - new_start
        for index in range(end - start)
    }
    before, after = Counter(then.values()), Counter(now.values())

    def is_certain(was: str, title: str) -> bool:
        """Not where one more step, or one fewer, has this title, nor where steps changed places."""
        if was == title:
            return before[was] == after[was]
        return not (after[was] or before[title])

    return {number: moved for number, moved in numbers.items() if is_certain(then[number], now[moved])}


def renumbered(recorded: RecordedStep, text: str, numbers: Mapping[int, int]) -> RecordedStep | None:
    """A recorded step whose checks follow the steps that they name, or None if one of those is gone.

    A number that the sentence itself gives stays.
    """
    fixed = {number for match in _STEPS.finditer(text) for number in (match[2], match[4])}

    def moved(number: str | None) -> str:
        if number is None:
            return ""
        return number if number in fixed else str(numbers[int(number)])

    def replace(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        return f"{match[1]}{moved(match[2])}{match[3] or ''}{moved(match[4])}"

    try:
        return recorded._replace(checks=tuple(_STEPS.sub(replace, check) for check in recorded.checks))
    except KeyError:
        return None
