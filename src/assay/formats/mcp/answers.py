"""The client's scripted side: what it answers when the server asks."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from assay import AssayError
from assay.formats.mcp.variables import CaseVariables
from assay.protocols.mcp.client import Answers, Refusal
from assay.protocols.mcp.protocol import QUESTIONS

METHODS = {kind: method for method, kind in QUESTIONS.items()}
_IN_TURN = ("elicitation", "sampling")


class ScriptedAnswers:
    """The answers under a test's `client`. Elicitation and sampling are given once each, in order; roots always."""

    def __init__(self, written: Mapping[str, Any], variables: CaseVariables, folder: str) -> None:
        self.asked: list[dict[str, Any]] = []
        """Requests that no `asked` step has claimed."""
        self._written = written
        self._variables = variables
        self._folder = folder
        self._given: Counter[str] = Counter()
        self._complaint: str | None = None
        self._error: AssayError | None = None

    def answers(self) -> Answers:
        answerers = {kind: partial(self._answer, kind) for kind in METHODS if kind in self._written}
        (capabilities,) = self._written.get("capabilities", [{}])
        return Answers(**answerers, capabilities=self._variables.value(capabilities) if capabilities else {})

    def take_requests(self, requests: list[dict[str, Any]]) -> str | None:
        """Take over `requests`, emptying it. Gives a complaint if the test has no answer to one."""
        for request in requests:
            if kind := QUESTIONS.get(request["method"]):
                self.asked.append(request)
                if kind not in self._written:
                    self._complaint = f"the server asked for {kind}, and the test scripts no `client.{kind}`"
        requests.clear()
        complaint, error = self._complaint, self._error
        self._complaint = self._error = None
        if error:
            raise error
        return complaint

    def forget_requests(self) -> None:
        """Forget what a server that is gone had asked."""
        self.asked.clear()
        self._complaint = self._error = None

    def forget_questions(self) -> None:
        """Forget what no step has claimed. Roots are asked for once, at the start, so that request stays."""
        self.asked[:] = [request for request in self.asked if request["method"] == "roots/list"][-1:]

    def unused_answers(self, optional: Collection[str] = ()) -> list[str]:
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
            turn = self._given[kind]
            if turn <= len(script):
                answer = self._variables.value(script[turn - 1])
                if isinstance(answer, dict) and isinstance(answer.get("error"), dict):
                    raise Refusal(answer["error"])
                return _elicited(answer) if kind == "elicitation" else _sampled(answer)
            self._complaint = f"the server's {kind} request number {turn} has no scripted answer in `client.{kind}`"
        except AssayError as error:
            self._error = error
        return {"elicitation": {"action": "cancel"}, "sampling": _sampled(""), "roots": {"roots": []}}[kind]

    def _root(self, root: str | dict[str, Any]) -> dict[str, Any]:
        if isinstance(root, dict):
            return root
        if "://" in root:
            return {"uri": root}
        path = os.path.normpath(os.path.join(self._folder, root))
        return {"uri": Path(path).as_uri()}


def _elicited(answer: Any) -> dict[str, Any]:
    if isinstance(answer, str):
        return {"action": answer}
    if "action" in answer or "content" in answer:
        return {"action": "accept", **answer}
    return {"action": "accept", "content": answer}


def _sampled(answer: Any) -> dict[str, Any]:
    # A whole result may lack a `stopReason` on purpose.
    if isinstance(answer, dict) and {"role", "model"} <= answer.keys() and type(answer.get("content")) in (dict, list):
        return answer
    fields = dict(answer) if isinstance(answer, dict) else {"content": str(answer)}
    if "content" not in fields:
        fields["content"] = fields.pop("text", None)
    if isinstance(fields["content"], str):
        fields["content"] = {"type": "text", "text": fields["content"]}
    return {"role": "assistant", "model": "scripted", "stopReason": "endTurn", **fields}
