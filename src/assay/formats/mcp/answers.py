"""The client's scripted side: what it answers when the server asks."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from assay import AssayError
from assay.formats.mcp.variables import Variables
from assay.protocols.mcp.client import Answers
from assay.protocols.mcp.protocol import QUESTIONS

METHODS = {kind: method for method, kind in QUESTIONS.items()}
_IN_TURN = ("elicitation", "sampling")


class Script:
    """Elicitation and sampling answers are each given once, in order. Roots are given whenever asked for."""

    def __init__(self, written: Mapping[str, Any], variables: Variables, folder: str) -> None:
        self.asked: list[dict[str, Any]] = []
        """Requests that no `asked` step has claimed."""
        self._written = written
        self._variables = variables
        self._folder = folder
        self._given: Counter[str] = Counter()
        self._complaint: str | None = None
        self._error: AssayError | None = None

    def answers(self) -> Answers:
        return Answers(**{kind: partial(self._answer, kind) for kind in METHODS if kind in self._written})

    def take_in(self, requests: list[dict[str, Any]]) -> str | None:
        """Empties `requests`. Gives a complaint if the server has asked for what the test has no answer to."""
        for request in requests:
            if kind := QUESTIONS.get(request["method"]):
                self.asked.append(request)
                if kind not in self._written:
                    self._complaint = f"the server asked for {kind}, and the test scripts no `client.{kind}`"
        requests.clear()
        complaint, error, self._complaint, self._error = self._complaint, self._error, None, None
        if error:
            raise error
        return complaint

    def forget_requests(self) -> None:
        """Those of a server that is gone."""
        self.asked.clear()
        self._complaint = self._error = None

    def left_over(self, optional: Collection[str] = ()) -> list[str]:
        """A complaint for each kind with answers that the server never asked for."""
        totals = {kind: len(self._written.get(kind, ())) for kind in _IN_TURN if kind not in optional}
        return [
            f"the server asked for only {self._given[kind]} of the {total} scripted {kind} answers"
            for kind, total in totals.items()
            if self._given[kind] < total
        ]

    def _answer(self, kind: str, params: dict[str, Any]) -> dict[str, Any]:
        # Raising here would leave the server waiting, so it is answered and the step fails afterwards.
        script = self._written[kind]
        try:
            if kind == "roots":
                return {"roots": [self._root(root) for root in self._variables.value(script)]}
            self._given[kind] += 1
            if (turn := self._given[kind]) <= len(script):
                answer = self._variables.value(script[turn - 1])
                return _elicited(answer) if kind == "elicitation" else _sampled(answer)
            self._complaint = f"the server's {kind} request number {turn} has no scripted answer in `client.{kind}`"
        except AssayError as error:
            self._error = error
        return {"elicitation": {"action": "cancel"}, "sampling": _sampled(""), "roots": {"roots": []}}[kind]

    def _root(self, root: str | dict[str, Any]) -> dict[str, Any]:
        from pathlib import Path

        if isinstance(root, dict):
            return root
        return {"uri": root if "://" in root else Path(os.path.normpath(os.path.join(self._folder, root))).as_uri()}


def _elicited(answer: Any) -> dict[str, Any]:
    if isinstance(answer, str):
        return {"action": answer}
    return {"action": "accept", **(answer if answer.keys() & {"action", "content"} else {"content": answer})}


def _sampled(answer: Any) -> dict[str, Any]:
    fields = dict(answer) if isinstance(answer, dict) else {"content": str(answer)}
    content = fields.pop("text", None) if "content" not in fields else fields["content"]
    fields["content"] = {"type": "text", "text": content} if isinstance(content, str) else content
    return {"role": "assistant", "model": "scripted", "stopReason": "endTurn", **fields}
