"""The steps for what was typed. Text is written down only when it is known not to be a password."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from assay import Secrets
from assay.formats.desktop.checks.observer import Element
from assay.formats.desktop.record.keys import UNKNOWN_CHARACTER
from assay.formats.desktop.record.snapshots import Snapshot, is_password_field, quoted
from assay.formats.desktop.record.timeline import Gesture, Step

SECRET_PHRASE = "Type the secret "

_IN_A_PASSWORD_FIELD = "It went into a password field."
_UNSEEN = "It was not seen in any field, so it may be a password. If it is none, type it here in quotes."
# No one answers a password prompt that comes and goes within this.
_LONGEST_BLIND_S = 2.0
# A shorter one would be found in all sorts of text.
_SHORTEST_SOUGHT = 4
_VARIABLE = re.compile(r"[A-Za-z_]\w*")


class TypedText:
    def __init__(self, gestures: Sequence[Gesture], secrets: Secrets) -> None:
        """`secrets` learns the passwords."""
        self._secrets = secrets
        self._variables: dict[str, str] = {}
        self._doubts: dict[int, str] = {}
        for gesture in gestures:
            if gesture.kind == "typing" and gesture.text and (doubt := _doubt(gesture)):
                self._doubts[gesture.start] = doubt
                variable = self._variable_for(gesture.text)
                if len(gesture.text) >= _SHORTEST_SOUGHT:
                    secrets.add({gesture.text: variable})

    def steps(self, gesture: Gesture) -> Iterator[Step]:
        text = gesture.text
        if doubt := self._doubts.get(gesture.start):
            yield self._secret_step(text, doubt)
        elif UNKNOWN_CHARACTER in text:
            yield Step(f"Not recorded: typing {quoted(text)}", "Some keys are unknown. Write a Type step in its place.")
        elif text:
            secrets = sorted(self._secrets.whole_in(text), key=len, reverse=True)
            pieces = re.split(f"({'|'.join(map(re.escape, secrets))})", text) if secrets else [text]
            for piece in filter(None, pieces):
                yield self._secret_step(piece, "It is a secret.") if piece in secrets else Step(f"Type {quoted(piece)}")
        elif any(element.get("selected_text") for element in _in_front(gesture.before)):
            # What was typed and taken back has replaced the selection.
            yield Step("Press Backspace")

    def _secret_step(self, text: str, why: str) -> Step:
        variable = self._variable_for(text)
        return Step(SECRET_PHRASE + quoted(variable), f"What was typed is left out: set the variable {variable}. {why}")

    def _variable_for(self, text: str) -> str:
        known = self._secrets.whole_in(text).get(text, "")
        if _VARIABLE.fullmatch(known):
            return known
        return self._variables.setdefault(text, f"PASSWORD_{len(self._variables) + 1}")


def _doubt(gesture: Gesture) -> str | None:
    """Why the text must not be written, if it must not. The focus may move between two looks, so it proves nothing."""
    fields = [element for snapshot in gesture.during for element in _in_front(snapshot) if is_password_field(element)]
    if any("focused" in field["states"] for field in fields):
        return _IN_A_PASSWORD_FIELD
    at_first = _times_shown(gesture.text, gesture.before)
    if any(_times_shown(gesture.text, snapshot) > at_first for snapshot in gesture.around):
        return None
    was_watched = gesture.after.since > gesture.end
    was_watched &= all(snapshot.took_s < _LONGEST_BLIND_S for snapshot in gesture.around[1:])
    return None if was_watched and all(map(_cannot_take_a_password, gesture.around)) else _UNSEEN


def _times_shown(text: str, snapshot: Snapshot) -> int:
    elements = [element for window in snapshot.windows for element in window.elements]
    fields = [element for element in elements if "editable" in element["states"] or element["role"] == "terminal"]
    return sum(field.get("text", "").count(text) for field in fields if not is_password_field(field))


def _cannot_take_a_password(snapshot: Snapshot) -> bool:
    if snapshot.front is None:
        return True
    elements = snapshot.front.elements
    return bool(elements) and not any(is_password_field(each) or each["role"] == "terminal" for each in elements)


def _in_front(snapshot: Snapshot) -> list[Element]:
    return snapshot.front.elements if snapshot.front else []
