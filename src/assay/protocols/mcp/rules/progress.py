"""Rules for progress and cancellation."""

import math
import time
from collections.abc import Container
from dataclasses import dataclass

from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules.conversation import Conversation, SentRequest, is_id, member
from assay.protocols.mcp.rules.rule import STDIO, before_stateless, must, should

RULES = (
    must(
        id="progress/token",
        summary="Progress has a token that a request gave.",
        section="basic/patterns/progress#behavior-requirements",
        earlier=before_stateless("basic/utilities/progress#behavior-requirements"),
    ),
    must(
        id="progress/increases",
        summary="Each `progress` is greater than the one before.",
        section="basic/patterns/progress#progress-flow",
        earlier=before_stateless("basic/utilities/progress#progress-flow"),
    ),
    must(
        id="progress/stops",
        summary="Progress stops with the reply, or with the end of the task.",
        section="basic/patterns/progress#implementation-notes",
        earlier=before_stateless("basic/utilities/progress#implementation-notes"),
        note="One HTTP stream can overtake another, so progress on another stream has a second of grace.",
    ),
    must(
        id="cancellation/own-request",
        summary="It cancels only requests that it has sent.",
        section="basic/utilities/cancellation#behavior-requirements",
        revisions=HANDSHAKE_REVISIONS,
    ),
    must(
        id="cancellation/only-subscriptions",
        summary="It cancels nothing but a subscription.",
        section="basic/patterns/cancellation#behavior-requirements",
        revisions=STATELESS_REVISIONS,
    ),
    should(
        id="cancellation/silence",
        summary="Once it has read a cancellation, it sends no progress and no reply for that request.",
        section="basic/patterns/cancellation#behavior-requirements",
        earlier=before_stateless("basic/utilities/cancellation#behavior-requirements"),
        transports=STDIO,
        note="A server has read it when it answers a later request. "
        "The stdio page of 2026-07-28 says MUST, but a server may ignore a cancellation.",
    ),
)

_OVERTAKING_S = 1.0


@dataclass(slots=True)
class _Operation:
    request: SentRequest
    progress: float = -math.inf
    ended_at: float | None = None


class Progress:
    """Follows the operations that have a progress token."""

    def __init__(self, talk: Conversation) -> None:
        self._talk = talk
        self._operations: dict[object, _Operation] = {}

    def begin(self, request: SentRequest) -> None:
        token = member(request.params, "_meta", "progressToken")
        if is_id(token):
            self._operations[token] = _Operation(request)

    def end(self, request: SentRequest) -> None:
        token = member(request.params, "_meta", "progressToken")
        operation = self._operations.get(token) if is_id(token) else None
        if operation and operation.request is request and operation.ended_at is None:
            operation.ended_at = time.monotonic()

    def notified(self, params: Json) -> None:
        talk, token, progress = self._talk, params["progressToken"], params["progress"]
        operation = self._operations.get(token)
        problem = f"the server sent progress with the token {talk.quote(token)}, which no request gave"
        talk.require("progress/token", operation, problem)
        if operation is None:
            return
        subject, before = operation.request.subject, operation.progress
        operation.progress = progress
        grace_s = 0 if talk.is_stdio or talk.follows_a_reply else _OVERTAKING_S
        is_late = operation.ended_at is not None and time.monotonic() >= operation.ended_at + grace_s
        talk.require("progress/stops", not is_late, f"the server sent progress for {subject} after it had ended")
        problem = f"the progress of {subject} went from {before} to {progress}, and must increase"
        talk.require("progress/increases", progress > before, problem)
        judge_silence(talk, operation.request, "progress")


def judge_silence(talk: Conversation, request: SentRequest, what: str) -> None:
    """The server has sent something for a request, which the client may have cancelled."""
    if request.cancelled_at is not None and talk.is_stdio:
        problem = f"the server sent {what} for {request.subject} after it had read that it was cancelled"
        talk.require("cancellation/silence", talk.read_up_to < request.cancelled_at, problem)


def judge_cancellation(talk: Conversation, params: Json, cancellable: Container[object]) -> None:
    """`cancellable` has the ids of the server's own requests, or in a stateless revision of the subscriptions."""
    request_id = params["requestId"]
    said = f"the server cancelled the request {talk.quote(request_id)}"
    talk.require("cancellation/own-request", request_id in cancellable, f"{said}, which it never sent")
    talk.require("cancellation/only-subscriptions", request_id in cancellable, f"{said}, which is no subscription")
